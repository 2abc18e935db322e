"""A node that already lists a wanted image, under the wanted digest, needs no Job for it."""

from msgspec.structs import replace

from glowplug.capabilities.warm.nodes.classes import DesiredImage, NodeClass
from glowplug.capabilities.warm.nodes.node import Node
from glowplug.capabilities.warm.records import NodeRecord
from glowplug.registry.reference import ImageRef


def with_listed(record: NodeRecord, node_class: NodeClass, node: Node, now: float) -> NodeRecord:
    """The record with the missing images that the node's own list shows."""
    missing = node_class.missing_by_name(record.image_keys)
    named = missing.keys() & node.image_list.name_hashes
    found = {missing[name].key for name in named if _has_wanted_digest(node, missing[name])}
    if not found:
        return record
    return replace(
        record,
        uid=node.uid,
        image_keys=" ".join(sorted(found.union(record.image_keys.split()))),
        first_pull=record.first_pull or round(now),
        failures={key: failure for key, failure in record.failures.items() if key not in found},
    )


def _has_wanted_digest(node: Node, image: DesiredImage) -> bool:
    if "@" in image.ref:
        return True  # It was found by its digest.
    resolved = image.resolved
    if resolved.problem:
        return False  # The tag may have moved since the registry last answered.

    # A runtime may name a multi-platform image by its index, or by this platform's manifest.
    digests = [resolved.digest]
    if measured := resolved.platforms.get(node.platform):
        digests.append(measured.manifest)
    repository = ImageRef.parse(image.ref).name
    names = node.image_list.names_beside(image.name_hash)
    return any(hash(f"{repository}@{digest}") in names for digest in digests)
