"""A command that has the functions' rights runs `warm`'s passes itself, and so depends on no function."""

from glowplug.admin import access, install
from glowplug.cluster.kinds import CONFIG_MAP
from glowplug.events.triggers import Change
from glowplug.manager.active_config import ActiveConfig
from glowplug.manager.capabilities import WARM
from glowplug.manager.connection import Connection
from glowplug.manager.loop import AT_ONCE, Run
from glowplug.manager.opening import take_orders
from glowplug.reconcile.context import Context
from glowplug.reconcile.outcome import Outcome
from glowplug.reconcile.ownership import CORE

_MOST_PASSES = 10


def written(ctx: Context, name: str) -> Change:
    """The hint that the functions get when a command writes this ConfigMap."""
    return Change("patch", CONFIG_MAP.group, CONFIG_MAP.plural, ctx.namespace, name)


def deputize(connection: Connection, ctx: Context, orders: ActiveConfig, trigger: Change) -> Run | None:
    """None if `warm` is off, or the caller lacks a right that it needs."""
    if not orders.configuration or WARM not in orders.configuration.settings:
        return None
    permissions = install.permissions(orders.configuration, ctx.namespace)
    if access.lacking(ctx.cluster, [*permissions[CORE], *permissions[WARM]]):
        return None
    take_orders(connection, ctx, "")
    return Run(connection, ctx, WARM, [trigger], "")


def settle(run: Run) -> list[Outcome]:
    """Does what can be done at once."""
    for _ in range(_MOST_PASSES):
        run.once()
        if (delay := run.delay(AT_ONCE, 0)) is None:
            break
        run.wait(delay)
    return run.outcomes
