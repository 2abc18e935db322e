"""A tick from the shell: no queue and no chain, and the caller decides how long to wait."""

import math
from collections.abc import Callable
from dataclasses import replace
from threading import Event

from glowplug.deadline import Deadline
from glowplug.errors import GlowplugError
from glowplug.events.triggers import Tick
from glowplug.manager import active_config as standing
from glowplug.manager import heartbeat
from glowplug.manager.active_config import ActiveConfig
from glowplug.manager.capabilities import PULL_SECRETS
from glowplug.manager.connection import Connection
from glowplug.manager.loop import AT_ONCE, Run, plan_for
from glowplug.manager.opening import take_orders
from glowplug.parallel import each
from glowplug.reconcile.context import Cache, Mode
from glowplug.reconcile.outcome import HORIZON, Outcome, from_error
from glowplug.reconcile.plan import Plan

FUNCTION = "sync"

_RETRY_SECONDS = 4.0  # Enough for a hiccup. A longer backoff is not waited for.
_HEAD_START_SECONDS = 15.0  # For `pullSecrets`, whose Secrets the others may need in their first pass.


def sync(
    connection: Connection,
    deadline: Deadline,
    wait: bool,
    on_changes: Callable[[list[Outcome]], None] = lambda _: None,
) -> list[Outcome]:
    """Without `wait`, it does all that can be done now. With it, it also sees Jobs to their end."""
    secrets_written = Event()

    def run_one(name: str) -> list[Outcome]:
        if name != PULL_SECRETS and PULL_SECRETS in orders.capabilities:
            secrets_written.wait(min(_HEAD_START_SECONDS, deadline.remaining))
        with connection.open(deadline) as own:
            run = Run(connection, own, name, [Tick()], FUNCTION)
            on_changes(run.once(orders))
            if name == PULL_SECRETS:
                secrets_written.set()
            while (delay := run.delay(math.inf if wait else AT_ONCE, _RETRY_SECONDS)) is not None:
                run.wait(min(delay, HORIZON))
                if not deadline.remaining:
                    break
                on_changes(run.once())
            return run.outcomes

    with connection.open(deadline) as ctx:
        orders = take_orders(connection, ctx, FUNCTION)
        if orders.configuration:
            heartbeat.beat(ctx, FUNCTION)
    results = each(run_one, orders.capabilities, on_interrupt=deadline.expire)
    return [*filter(None, [orders.fault]), *(outcome for outcomes in results for outcome in outcomes)]


def rehearse(connection: Connection, deadline: Deadline) -> tuple[ActiveConfig, dict[str, Plan]]:
    """The first pass of a tick, planned and not applied."""
    with connection.open(deadline) as ctx:
        orders = standing.read(ctx)
        ctx = orders.brief(connection, replace(ctx, mode=Mode.DRY_RUN, pending=(Tick(),)))
        plans = {}
        for name in orders.capabilities:
            try:
                plans[name] = plan_for(replace(ctx, memo={}, cache=Cache()), name, orders)
            except GlowplugError as error:
                plans[name] = Plan(outcomes=[from_error(name, error)])
    return orders, plans
