"""The pause is a record of its own, so nothing that applies the configuration undoes it."""

from glowplug.cluster.errors import Conflict
from glowplug.cluster.kinds import CONFIG_MAP, ObjectRef
from glowplug.errors import GlowplugError, Unavailable
from glowplug.manager import records
from glowplug.manager.configuration import CONFIG_NAME
from glowplug.manager.records import CONTROL, PAUSE, Pause, name_of
from glowplug.reconcile.context import Context
from glowplug.reconcile.ownership import Foreign, is_ours

_ATTEMPTS = 5
_LONGEST_REASON = 500


def pause(ctx: Context, reason: str) -> bool:
    """False if it was paused already. Then only a new reason is stored."""
    _check_installed(ctx)
    record = records.read(ctx, PAUSE)
    for _ in range(_ATTEMPTS):
        since = record.value.since or round(ctx.clock(), 1)
        try:
            records.write(ctx, record, Pause(since, reason[:_LONGEST_REASON] or record.value.reason))
        except Conflict:
            record = records.reread(ctx, record)
        else:
            return not record.version
    raise Unavailable(f"{record.target} keeps changing", reason="Contended")


def resume(ctx: Context) -> bool:
    """False if it was not paused."""
    _check_installed(ctx)
    body = ctx.cluster.get(CONFIG_MAP, ctx.namespace, name_of(PAUSE))
    if body and not is_ours(body):
        raise Foreign(ObjectRef.to(CONFIG_MAP, body))
    if body:
        ctx.cluster.delete(ObjectRef.to(CONFIG_MAP, body))
    return body is not None


def _check_installed(ctx: Context) -> None:
    """In an incident, a pause in the wrong place must not look like one that worked."""
    if not any(ctx.cluster.get(CONFIG_MAP, ctx.namespace, name) for name in (CONFIG_NAME, name_of(CONTROL))):
        message = f"Glowplug is not installed in the namespace {ctx.namespace}"
        raise GlowplugError(message, reason="NoConfiguration", fix="Check --namespace and --context.")
