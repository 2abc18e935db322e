"""Records when each function last ran, for `status` and `doctor`."""

from contextlib import suppress

from glowplug.errors import GlowplugError, OutOfTime
from glowplug.manager import records
from glowplug.manager.records import HEARTBEAT, Heartbeat
from glowplug.reconcile.context import Context

_INTERVAL_SECONDS = 60


def beat(ctx: Context, function: str) -> None:
    """Writes at most once a minute. A beat that is lost is not worth failing the event for."""
    with suppress(GlowplugError, OutOfTime):
        record = records.read(ctx, HEARTBEAT)
        now = ctx.clock()
        last_run = record.value.ran.get(function, 0.0)
        # A time in the future came from a wrong clock, and is replaced like an old one.
        if abs(now - last_run) < _INTERVAL_SECONDS:
            return
        ran = record.value.ran | {function: round(now, 1)}
        records.write(ctx, record, Heartbeat(ran))
