"""From what was observed to what must change."""

from collections.abc import Sequence

from glowplug.capabilities.warm import conditions
from glowplug.capabilities.warm.gate import taint
from glowplug.capabilities.warm.metrics import COLD_NODES
from glowplug.capabilities.warm.nodes import conditions as node_conditions
from glowplug.capabilities.warm.nodes import labels, shards
from glowplug.capabilities.warm.nodes.state import NodeState, node_states
from glowplug.capabilities.warm.pulls import cleanup, rollout
from glowplug.capabilities.warm.records import NAME
from glowplug.capabilities.warm.snapshot import Snapshot
from glowplug.reconcile.outcome import from_error, waiting
from glowplug.reconcile.plan import Plan, Step


def plan(snapshot: Snapshot) -> Plan:
    if snapshot.error:
        result = taint.plan_timeouts(snapshot)
        result.outcomes.append(from_error(NAME, snapshot.error))
        return result

    states = node_states(snapshot)
    # Steps start in their order, and pods are waiting for the gate.
    result = taint.plan_gate(snapshot, states)
    result += _plan_bookkeeping(snapshot, states)
    result.steps += labels.plan_labels(snapshot, states)
    result += rollout.plan_rollout(snapshot, states)

    result.outcomes += conditions.of_snapshot(snapshot, states)
    for state in states:
        if state.node_class.demands:
            result.outcomes += node_conditions.of_node(state, snapshot.now)

    if snapshot.cluster.has_all_nodes:
        cold = [state for state in states if state.missing_images and not state.node.skip_reason]
        result.samples.append(COLD_NODES.of(len(cold)))
    return result


def _plan_bookkeeping(snapshot: Snapshot, states: Sequence[NodeState]) -> Plan:
    steps = _save_index(snapshot)
    steps += shards.save_records(snapshot, states)
    steps += cleanup.remove_jobs(snapshot, states)
    if not steps:
        return Plan()
    # Each of these lets the next pass do more: set a label, delete a Job, or fill its slot.
    return Plan(steps, [waiting(NAME, "Recording", after=0)])


def _save_index(snapshot: Snapshot) -> list[Step]:
    writes = snapshot.stored.save(snapshot.index)
    # Known tags are never read again, so they are saved only after the candidates that came from them.
    for update in snapshot.tags_updates:
        writes[0] += update.record.save(update.value)

    postponed = len(snapshot.index.postponed)
    message = f"{postponed:,} left to check" if postponed else ""
    return [Step(NAME, "Indexed", actions, message) for actions in writes if actions]
