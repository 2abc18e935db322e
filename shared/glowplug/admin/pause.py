"""The pause is a record of its own, so that applying the configuration again does not end it."""

from glowplug.capabilities.warm.nodes.node import Node
from glowplug.cluster.client import Cluster
from glowplug.cluster.kinds import CONFIG_MAP, NODE, ObjectRef
from glowplug.cluster.query import Query
from glowplug.errors import GlowplugError
from glowplug.manager import records
from glowplug.manager.configuration import CONFIG_NAME
from glowplug.manager.records import CONTROL, PAUSE, Pause, name_of
from glowplug.reconcile.context import Context
from glowplug.reconcile.ownership import Foreign, is_ours

_LONGEST_REASON = 500


def pause(ctx: Context, reason: str) -> bool:
    """Returns False if it was paused already. Then only a new reason is stored."""
    _check_installed(ctx)
    now = round(ctx.clock(), 1)
    reason = reason[:_LONGEST_REASON]

    def change(earlier: Pause) -> Pause:
        return Pause(earlier.since or now, reason or earlier.reason)

    record = records.read(ctx, PAUSE)
    records.update(ctx, record, change)
    return not record.exists


def resume(ctx: Context) -> bool:
    """Returns False if it was not paused."""
    _check_installed(ctx)
    body = ctx.cluster.get(CONFIG_MAP, ctx.namespace, name_of(PAUSE))
    if not body:
        return False
    target = ObjectRef.to(CONFIG_MAP, body)
    if not is_ours(body):
        raise Foreign(target)
    ctx.cluster.delete(target)
    return True


def gated_nodes(cluster: Cluster, taint: str) -> list[str]:
    """Asks the API server, so that what `pause` says about the gates is what the scheduler sees."""
    nodes = cluster.parsed(Query(NODE), Node.parse)
    return [node.name for node in nodes if node.has_taint(taint)]


def _check_installed(ctx: Context) -> None:
    """In an incident, a pause in the wrong namespace must not look like one that worked."""
    for name in (CONFIG_NAME, name_of(CONTROL)):
        if ctx.cluster.get(CONFIG_MAP, ctx.namespace, name):
            return
    message = f"Glowplug is not installed in the namespace {ctx.namespace}"
    raise GlowplugError(message, reason="NoConfiguration", fix="Check --namespace and --context.")
