"""A rule's label is "true" on the nodes that have all of the rule's images."""

from collections.abc import Collection, Sequence

from glowplug.capabilities.warm.nodes.node import Node
from glowplug.capabilities.warm.nodes.state import NodeState
from glowplug.capabilities.warm.snapshot import Snapshot
from glowplug.reconcile.actions import Patch
from glowplug.reconcile.demand import Demand
from glowplug.reconcile.plan import Step

_WARM = "true"


def plan_labels(snapshot: Snapshot, states: Sequence[NodeState]) -> list[Step]:
    # A label is set only once the stored index names it, so that it can always be taken off again.
    keys = snapshot.stored.value.labels
    if not keys:
        return []

    steps = []
    known: dict[object, set[str]] = {}
    for state in states:
        # Most nodes have the same images, and so the same labels.
        unpullable = _unpullable(state)
        kind_of_node = (state.node_class, state.record.image_keys, unpullable)
        if kind_of_node not in known:
            known[kind_of_node] = _earned_labels(snapshot, state, unpullable)
        steps += relabel(state.node, keys, known[kind_of_node])
    return steps


def relabel(node: Node, keys: Collection[str], earned: Collection[str] = ()) -> list[Step]:
    """Sets those of `keys` that are earned, and takes off the others."""
    changes: dict[str, str | None] = {}
    for key in keys:
        value = _WARM if key in earned else None
        if node.labels.get(key) != value:
            changes[key] = value
    if not changes:
        return []

    as_in_kubectl = [f"{key}={value}" if value else f"{key}-" for key, value in changes.items()]
    patch = Patch(node.target, {"metadata": {"uid": node.uid, "labels": changes}})
    return [Step(node.subject, "Labelled", [patch], ", ".join(as_in_kubectl))]


def _unpullable(state: NodeState) -> frozenset[str]:
    if not state.record.failures:
        return frozenset()
    return frozenset(image.ref for image in state.missing_images if state.cannot_pull(image))


def _earned_labels(snapshot: Snapshot, state: NodeState, unpullable: frozenset[str]) -> set[str]:
    """Rules may have the same label. A node then needs the images of all that select it."""
    warm = set()
    cold = set()
    for demand in state.node_class.demands:
        label = demand.policy.label
        if label and _is_warm(snapshot, state, demand, unpullable):
            warm.add(label)
        elif label:
            cold.add(label)
    return warm - cold


def _is_warm(snapshot: Snapshot, state: NodeState, demand: Demand, unpullable: frozenset[str]) -> bool:
    node_class = state.node_class
    if demand.unread:
        return False
    present = set(state.record.image_keys.split())
    has_an_image = False
    for ref in demand.images:
        resolved = snapshot.index.images.get(ref)
        if resolved is None:
            return False
        if ref in node_class.other_platform:
            continue
        if resolved.image_key(ref) in present:
            has_an_image = True
            continue
        will_not_arrive = resolved.is_missing or ref in unpullable or ref in node_class.too_large
        if not (will_not_arrive and ref in demand.discovered):
            return False
    return has_an_image
