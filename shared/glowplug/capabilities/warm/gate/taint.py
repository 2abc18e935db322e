"""The two things that `warm` may write on a node: it lifts the gate's taint, and it sets a rule's label."""

from collections.abc import Collection, Iterable, Sequence
from functools import cache, partial

from glowplug.capabilities.warm.nodes.classes import NodeClass
from glowplug.capabilities.warm.nodes.node import Node
from glowplug.capabilities.warm.nodes.state import NodeState
from glowplug.capabilities.warm.pulls import retries
from glowplug.capabilities.warm.snapshot import Snapshot
from glowplug.reconcile.actions import Patch
from glowplug.reconcile.demand import Demand
from glowplug.reconcile.outcome import HORIZON, waiting
from glowplug.reconcile.plan import Plan, Step

_NEVER_WARMED = ("Windows", "Fargate", "VirtualNode")
_UNLABELLED = ("node.cloudprovider.kubernetes.io/uninitialized", "karpenter.sh/unregistered")


def plan_gate(snapshot: Snapshot, standings: Sequence[NodeState]) -> Plan:
    plan, gate = Plan(), snapshot.gate
    retired = [key for key in snapshot.index.taints if not gate or key != gate.taint]
    for standing in standings if snapshot.index.taints else ():
        node = standing.node
        if not node.taints:
            continue
        if any(map(node.has_taint, retired)):
            plan.steps.append(lift(node, retired, "GateOpened", "the gate has left the configuration"))
        elif gate and node.has_taint(gate.taint):
            left = node.tainted + gate.timeout - snapshot.now
            if why := _why_open(snapshot, standing):
                plan.steps.append(lift(node, [gate.taint], "GateOpened", why))
            elif left <= 0:
                plan.steps.append(lift(node, [gate.taint], "GateTimedOut", "the node is not warm yet"))
            else:
                plan.outcomes.append(waiting(node.subject, "Gated", after=min(left, HORIZON)))
    return plan


def lift(node: Node, keys: Collection[str], reason: str, why: str) -> Step:
    kept = [taint for taint in node.taints if taint["key"] not in keys]
    return Step(
        node.subject, reason, [Patch(node.target, {"spec": {"taints": kept}}, node.version)], why, node.target
    )


def plan_labels(snapshot: Snapshot, standings: Sequence[NodeState]) -> Plan:
    """A key is set only once the index names it, so that it can always be taken off again."""
    plan, keys = Plan(), snapshot.stored.value.labels
    earned = cache(partial(_earned, snapshot))  # Most nodes are alike.
    for standing in standings if keys else ():
        warm = earned(standing.share, standing.record.has)
        wanted = {key: "true" if key in warm else None for key in keys}
        plan.steps += relabel(standing.node, wanted.items())
    return plan


def relabel(node: Node, wanted: Iterable[tuple[str, str | None]]) -> list[Step]:
    changes = {key: value for key, value in wanted if node.labels.get(key) != value}
    told = ", ".join(f"{key}={value}" if value else f"{key}-" for key, value in changes.items())
    patch = Patch(node.target, {"metadata": {"uid": node.uid, "labels": changes}})
    return [Step(node.subject, "Labelled", [patch], told)] if changes else []


def _why_open(snapshot: Snapshot, standing: NodeState) -> str:
    if snapshot.paused:
        return "Glowplug is paused"
    if standing.node.skip in _NEVER_WARMED:
        return "this kind of node is not warmed"
    if standing.node.starting or any(map(standing.node.has_taint, _UNLABELLED)):
        return ""  # Labels that a rule selects may be yet to come.
    awaited = (wish for wish in standing.lacking if not retries.is_left(standing.record, wish, snapshot.now))
    if any(rule.policy.hold_gate for wish in awaited for rule in wish.rules):
        return ""
    return "the node has its images"


def _earned(snapshot: Snapshot, share: NodeClass, has: str) -> set[str]:
    """The labels whose rules are all warm on a node."""
    targets, tokens = snapshot.index.targets, set(has.split())

    def is_warm(rule: Demand) -> bool:
        wanted = [ref for ref in rule.images if ref not in share.other_platform]
        return bool(wanted) and all(ref in targets and targets[ref].token(ref) in tokens for ref in wanted)

    labelled = [(label, rule) for rule in share.rules if (label := rule.policy.label)]
    return {label for label, _ in labelled} - {label for label, rule in labelled if not is_warm(rule)}
