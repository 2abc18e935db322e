"""Decides when to lift the gate's taint from a node."""

import math
from collections.abc import Collection, Sequence

from glowplug.capabilities.warm.demand import capabilities
from glowplug.capabilities.warm.nodes.classes import DesiredImage
from glowplug.capabilities.warm.nodes.node import Node
from glowplug.capabilities.warm.nodes.state import NodeState
from glowplug.capabilities.warm.settings import GateSettings
from glowplug.capabilities.warm.snapshot import Snapshot
from glowplug.reconcile.actions import Patch
from glowplug.reconcile.outcome import HORIZON, waiting
from glowplug.reconcile.plan import Plan, Step

OPENED = "GateOpened"
GATE_REMOVED = "the gate has left the configuration"

_PAUSED = "Glowplug is paused"

# While a node has one of these, the labels that a rule selects may be yet to come.
_UNINITIALIZED_TAINTS = ("node.cloudprovider.kubernetes.io/uninitialized", "karpenter.sh/unregistered")


def lift(node: Node, keys: Collection[str], reason: str, message: str) -> Step:
    kept = [taint for taint in node.taints if taint["key"] not in keys]
    patch = Patch(node.target, {"spec": {"taints": kept}}, node.version)
    return Step(node.subject, reason, [patch], message, node.target)


def overdue_nodes(snapshot: Snapshot) -> list[Node]:
    """The gated nodes that must be let go now, whatever they have."""
    gate = snapshot.gate
    if not gate:
        return []
    gated = _gated_nodes(snapshot, gate)
    if snapshot.paused:
        return gated
    return [node for node in gated if _seconds_left(snapshot, gate, node) <= 0]


def seconds_to_next_timeout(snapshot: Snapshot) -> float:
    gate = snapshot.gate
    if not gate:
        return math.inf
    seconds = [_seconds_left(snapshot, gate, node) for node in _gated_nodes(snapshot, gate)]
    return min((left for left in seconds if left > 0), default=math.inf)


def plan_timeouts(snapshot: Snapshot) -> Plan:
    """The gate as far as it needs no record and no registry."""
    plan = Plan()
    gate = snapshot.gate
    if not gate:
        return plan
    for node in _gated_nodes(snapshot, gate):
        if snapshot.paused:
            plan.steps.append(lift(node, [gate.taint], OPENED, _PAUSED))
        else:
            plan += _hold_until_timeout(snapshot, gate, node)
    return plan


def plan_gate(snapshot: Snapshot, states: Sequence[NodeState]) -> Plan:
    plan = Plan()
    gate = snapshot.gate
    former_taints = set(snapshot.index.taints)
    if gate:
        former_taints.discard(gate.taint)

    for state in states:
        node = state.node
        if not node.taints:
            continue
        if any(node.has_taint(key) for key in former_taints):
            plan.steps.append(lift(node, former_taints, OPENED, GATE_REMOVED))
        elif gate and node.has_taint(gate.taint):
            why_open = _why_open(snapshot, state)
            if why_open:
                plan.steps.append(lift(node, [gate.taint], OPENED, why_open))
            else:
                plan += _hold_until_timeout(snapshot, gate, node)
    return plan


def holds_gate(state: NodeState, image: DesiredImage) -> bool:
    for demand in image.demands:
        is_excused = image.ref in demand.discovered and state.cannot_pull(image)
        if demand.policy.hold_gate and not is_excused:
            return True
    return False


def _gated_nodes(snapshot: Snapshot, gate: GateSettings) -> list[Node]:
    return [node for node in snapshot.cluster.nodes if node.taints and node.has_taint(gate.taint)]


def _seconds_left(snapshot: Snapshot, gate: GateSettings, node: Node) -> float:
    return node.tainted_since + gate.timeout - snapshot.planned_at


def _hold_until_timeout(snapshot: Snapshot, gate: GateSettings, node: Node) -> Plan:
    seconds_left = _seconds_left(snapshot, gate, node)
    if seconds_left <= 0:
        return Plan([lift(node, [gate.taint], "GateTimedOut", "the node is not warm yet")])
    return Plan(outcomes=[waiting(node.subject, "Gated", after=min(seconds_left, HORIZON))])


def _why_open(snapshot: Snapshot, state: NodeState) -> str | None:
    node = state.node
    if snapshot.paused:
        return _PAUSED
    if node.is_never_warmed:
        return "this kind of node is not warmed"
    if node.is_starting or any(node.has_taint(key) for key in _UNINITIALIZED_TAINTS):
        return None
    if _needs_are_unknown(snapshot, state):
        return None

    for image in state.missing_images:
        # We no longer pull this image, so waiting cannot help.
        if state.is_abandoned(image, snapshot.now):
            continue
        if holds_gate(state, image):
            return None
    return "the node has its images"


def _needs_are_unknown(snapshot: Snapshot, state: NodeState) -> bool:
    if snapshot.awaiting_secrets or capabilities.are_unknown(snapshot.index):
        return True
    return any(demand.policy.hold_gate for demand in state.node_class.incomplete)
