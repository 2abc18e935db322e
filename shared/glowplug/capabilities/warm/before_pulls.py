"""Reads what matters only once a node needs one of our pods. A quiet tick is spared these calls."""

from collections.abc import Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from glowplug.capabilities.warm.nodes import karpenter
from glowplug.capabilities.warm.nodes.node import IDLE, Node
from glowplug.capabilities.warm.nodes.state import NodeState, node_states
from glowplug.capabilities.warm.pulls.starting_pods import read_starting_pods
from glowplug.capabilities.warm.snapshot import Snapshot
from glowplug.parallel import both
from glowplug.reconcile import limit_ranges
from glowplug.reconcile.context import Context


class _Invocation(Struct):
    starts_pods: bool = False


def with_other_pods(ctx: Context, snapshot: Snapshot) -> Snapshot:
    """Adds the workloads' pods that our pulls give way to, and what LimitRanges ask of ours."""
    invocation = ctx.cache.get(_Invocation)
    if snapshot.check_image_lists:
        behind = [state for state in node_states(snapshot) if state.needs_a_pull]
        invocation.starts_pods |= bool(behind) or snapshot.wants_pins
        karpenter.look_up(ctx, _may_be_idle(snapshot, behind), snapshot.now)
    else:
        invocation.starts_pods = True  # A rollout is under way.
    if not invocation.starts_pods:
        return snapshot

    cluster = snapshot.cluster
    if idle := karpenter.idle_nodes(ctx):
        cluster = replace(cluster, nodes=[_skipped_if_in(idle, node) for node in cluster.nodes])
    starting_pods, bounds = both(
        partial(read_starting_pods, ctx, cluster.scope), partial(limit_ranges.read_bounds, ctx)
    )
    return replace(snapshot, cluster=cluster, starting_pods=starting_pods, bounds=bounds)


def _may_be_idle(snapshot: Snapshot, states: Sequence[NodeState]) -> list[Node]:
    """A gated node has no workloads yet, and a node that is pulling may as well finish."""
    nodes = [state.node for state in states if not state.pulls]
    gate = snapshot.gate
    if not gate:
        return nodes
    return [node for node in nodes if not node.has_taint(gate.taint)]


def _skipped_if_in(idle: set[str], node: Node) -> Node:
    if node.skip_reason or node.name not in idle:
        return node
    return replace(node, skip_reason=IDLE)
