"""Whether `uninstall` may delete Glowplug's namespace. In doubt it stays."""

from collections.abc import Iterator

from pydantic_core import from_json

from glowplug.admin.install import ACCOUNT
from glowplug.cluster.client import Cluster
from glowplug.cluster.kinds import SERVICE_ACCOUNT, Json, Kind
from glowplug.cluster.query import Query
from glowplug.cluster.units import parse_time
from glowplug.errors import GlowplugError
from glowplug.manager.configuration import CONFIG_NAME
from glowplug.parallel import each
from glowplug.reconcile.ownership import INSTANCE, is_ours
from glowplug.wording import some

_TOGETHER_SECONDS = 30
_OWN_NAME = "f:kubernetes.io/metadata.name"
_EXPECTED = {"ServiceAccount default", "ConfigMap kube-root-ca.crt", f"ConfigMap {CONFIG_NAME}"}


def why_kept(cluster: Cluster, namespace: Json) -> str:
    """Empty if Glowplug made it, and it holds nothing of anyone else's."""
    name = namespace["metadata"]["name"]
    try:
        if not was_made_with(namespace, cluster.get(SERVICE_ACCOUNT, name, ACCOUNT)):
            return "Glowplug did not make it"
        found = each(lambda kind: _strangers(cluster, kind, name), _kinds(cluster))
    except GlowplugError as error:
        return f"what else it holds could not be read: {error}"
    strangers = [stranger for listed in found for stranger in listed]
    return f"it also holds {some(strangers, most=3)}" if strangers else ""


def was_made_with(namespace: Json, account: Json | None) -> bool:
    """Applying `init` labels a namespace that was there before too, so the label alone does not tell."""
    metadata = namespace["metadata"]
    if not account or (metadata.get("labels") or {}).get(INSTANCE) != metadata["name"]:
        return False
    for writer in metadata.get("managedFields") or ():
        labels = writer.get("fieldsV1", {}).get("f:metadata", {}).get("f:labels", {})
        if _OWN_NAME in labels and f"f:{INSTANCE}" not in labels:  # That label is set for its creator.
            return False
    made, joined = (parse_time(body["metadata"]["creationTimestamp"]) for body in (namespace, account))
    return joined - made <= _TOGETHER_SECONDS


def _strangers(cluster: Cluster, kind: Kind, namespace: str) -> list[str]:
    """An object that has an owner is judged by that."""
    found = []
    for body in cluster.items(Query(kind, namespace, metadata_only=True)):
        metadata = body["metadata"]
        is_own = is_ours(body) and metadata["labels"].get(INSTANCE, namespace) == namespace
        if not (is_own or metadata.get("ownerReferences")):
            found.append(f"{kind.name} {metadata['name']}")
    return [name for name in found if name not in _EXPECTED]


def _kinds(cluster: Cluster) -> Iterator[Kind]:
    """All that can be stored in a namespace."""

    def get(path: str) -> Json:
        found: Json = from_json(cluster.transport.call("GET", path, {}, {}, None, cluster.deadline))
        return found

    paths = [f"/apis/{group['preferredVersion']['groupVersion']}" for group in get("/apis")["groups"]]
    for listed in each(get, ["/api/v1", *paths]):
        group, _, version = listed["groupVersion"].rpartition("/")
        for resource in listed.get("resources") or ():
            is_stored = {"list", "delete"} <= set(resource.get("verbs") or ())
            if resource["namespaced"] and is_stored and resource["kind"] != "Event":
                yield Kind(group, version, resource["kind"], resource["name"])
