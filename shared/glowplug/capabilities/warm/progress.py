"""How far one request of `glowplug warm` has got."""

from collections.abc import Sequence
from dataclasses import dataclass

from glowplug.capabilities.warm import conditions
from glowplug.capabilities.warm.demand.collect import covers, pinned_ref
from glowplug.capabilities.warm.nodes import conditions as node_conditions
from glowplug.capabilities.warm.nodes.state import NodeState, node_states
from glowplug.capabilities.warm.pulls import rollout
from glowplug.capabilities.warm.records import Problem
from glowplug.capabilities.warm.snapshot import Snapshot
from glowplug.reconcile.outcome import Outcome
from glowplug.registry.reference import ImageRef


@dataclass(frozen=True)
class Progress:
    rules: Sequence[str]
    """The rules that cover the image."""

    total: int
    """How many of their nodes are not skipped, and can run the image."""

    ready: int = 0
    """No node counts until the request is answered, because the tag may have moved unnoticed."""

    cold: Sequence[str] = ()
    is_answered: bool = False

    digest: str = ""
    """Empty if the registry could not be asked."""

    missing: Problem | None = None
    """Why no node will ever get the image."""

    outcomes: Sequence[Outcome] = ()
    """Only those about this image, and about the nodes that lack it."""

    unfit: Sequence[str] = ()
    """The cold nodes that the image does not fit on. `too_large` says why."""

    too_large: Problem | None = None


def progress(snapshot: Snapshot, key: str, ref: ImageRef) -> Progress:
    if snapshot.error:
        raise snapshot.error
    demands = [demand for demand in snapshot.demands if covers(demand, ref)]
    pin = snapshot.index.pins.get(key)
    wanted = pinned_ref(pin, snapshot.index) if pin else str(ref)
    resolved = snapshot.index.images.get(wanted) if pin else None

    total = 0
    cold = []
    outcomes = conditions.of_image(wanted, resolved) if resolved else []
    image_key = resolved.image_key(wanted) if resolved else None
    for state in node_states(snapshot):
        if not any(demand in state.node_class.demands for demand in demands):
            continue
        is_counted = not state.node.skip_reason and wanted not in state.node_class.other_platform
        is_warm = image_key is not None and image_key in state.record.image_keys
        if is_counted:
            total += 1
        if is_counted and not is_warm:
            cold.append(state)
        if not is_warm:
            outcomes += node_conditions.of_node(state, snapshot.now, only_ref=wanted)
    if snapshot.paused and cold:
        outcomes.append(rollout.paused())

    unfit = [state for state in cold if resolved and wanted in state.node_class.too_large]
    too_large = None
    if unfit:
        outcome = conditions.of_too_large(unfit[0].node_class.too_large[wanted])
        outcomes.append(outcome)
        too_large = Problem(outcome.reason, f"{wanted}: {outcome.message}", outcome.fix)

    missing = None
    if resolved and resolved.is_missing:
        missing = resolved.problem
    elif len(unfit) == total:
        missing = too_large

    return Progress(
        rules=[demand.owner for demand in demands],
        total=total,
        ready=total - len(cold),
        cold=_names(cold),
        is_answered=pin is not None,
        digest=pin.digest if pin else "",
        missing=missing,
        outcomes=outcomes,
        unfit=_names(unfit),
        too_large=too_large,
    )


def _names(states: Sequence[NodeState]) -> list[str]:
    return [state.node.name for state in states]
