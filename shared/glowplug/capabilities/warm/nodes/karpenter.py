"""Finds Karpenter's idle nodes.

Karpenter removes a node that has been idle for `consolidateAfter`. Each pod that starts or ends there
restarts that time, so our pulls could keep the node for ever.
"""

from collections.abc import Collection, Sequence

from msgspec import Struct, field
from msgspec.structs import replace

from glowplug.capabilities.warm.cluster_state import MOST_NAMED_NODES
from glowplug.capabilities.warm.nodes.node import IDLE, Node
from glowplug.capabilities.warm.snapshot import ClusterState
from glowplug.cluster.errors import Forbidden
from glowplug.cluster.kinds import POD, Json
from glowplug.cluster.query import Query, on_nodes
from glowplug.reconcile.context import Context
from glowplug.reconcile.ownership import DOMAIN, MANAGED_BY
from glowplug.reconcile.times import age

WARM_WHEN_IDLE = f"{DOMAIN}/warm-when-idle"

_NODE_POOL = "karpenter.sh/nodepool"
_NEW_NODE_SECONDS = 600  # Its pods may be yet to come.
_OWNERS_ON_EVERY_NODE = ("DaemonSet", "Node")


class _Lookups(Struct):
    """Each node is looked up once in an invocation."""

    is_idle: dict[str, bool] = field(default_factory=dict)


def look_up(ctx: Context, nodes: Sequence[Node], now: float) -> None:
    known = ctx.cache.get(_Lookups).is_idle
    names = {node.name for node in nodes if _may_be_consolidated(node, now)} - known.keys()
    try:
        busy = _nodes_with_workloads(ctx, names)
    except Forbidden:
        busy = names
    for name in names:
        known[name] = name not in busy


def found_idle(ctx: Context) -> set[str]:
    """The names of the nodes that `look_up` has found idle so far."""
    return {name for name, is_idle in ctx.cache.get(_Lookups).is_idle.items() if is_idle}


def recorded_idle(cluster: ClusterState) -> set[str]:
    names: set[str] = set()
    for shard in cluster.shards.values():
        names.update(name for name, record in shard.value.nodes.items() if record.is_idle)
    return names


def skip(idle: set[str], cluster: ClusterState) -> ClusterState:
    nodes = []
    for node in cluster.nodes:
        if node.name in idle and not node.skip_reason:
            node = replace(node, skip_reason=IDLE)
        nodes.append(node)
    return replace(cluster, nodes=nodes)


def _may_be_consolidated(node: Node, now: float) -> bool:
    if _NODE_POOL not in node.labels or node.labels.get(WARM_WHEN_IDLE) == "true":
        return False
    return age(node.created, now) > _NEW_NODE_SECONDS


def _nodes_with_workloads(ctx: Context, names: Collection[str]) -> set[str]:
    scope = names if len(names) <= MOST_NAMED_NODES else None
    busy: set[str] = set()
    for on_node in on_nodes(scope):
        fields = f"status.phase!=Succeeded,status.phase!=Failed,{on_node}"
        query = Query(POD, labels=f"{MANAGED_BY}!=glowplug", fields=fields)
        busy.update(ctx.cluster.parsed(query, _node_of_workload))
    return busy


def _node_of_workload(pod: Json) -> str:
    owners = pod["metadata"].get("ownerReferences") or ()
    if any(owner["kind"] in _OWNERS_ON_EVERY_NODE for owner in owners):
        return ""
    return str(pod["spec"]["nodeName"])
