"""When each function last ran."""

from contextlib import suppress

from glowplug.errors import GlowplugError, OutOfTime
from glowplug.manager import records
from glowplug.manager.records import HEARTBEAT, Heartbeat
from glowplug.reconcile.context import Context

_SECONDS = 60


def beat(ctx: Context, function: str) -> None:
    """Writes at most once a minute. A beat that is lost is not worth failing the event for."""
    with suppress(GlowplugError, OutOfTime):
        record, now = records.read(ctx, HEARTBEAT), ctx.clock()
        if abs(now - record.value.ran.get(function, 0.0)) >= _SECONDS:
            records.write(ctx, record, Heartbeat({**record.value.ran, function: round(now, 1)}))
