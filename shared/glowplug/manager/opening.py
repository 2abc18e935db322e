"""How every invocation starts: it reads its orders, and stores them if they are new."""

from glowplug.cluster.errors import Conflict
from glowplug.errors import Unavailable
from glowplug.manager import active_config as standing
from glowplug.manager.active_config import ActiveConfig
from glowplug.manager.connection import Connection
from glowplug.manager.reporter import Reporter
from glowplug.reconcile.context import Context
from glowplug.reconcile.ownership import CORE

_ATTEMPTS = 5


def take_orders(connection: Connection, ctx: Context, event_id: str) -> ActiveConfig:
    orders = _stored(connection, ctx)
    Reporter(CORE, event_id).tell(ctx, [], [orders.fault] if orders.fault else [], complete=True)
    return orders


def _stored(connection: Connection, ctx: Context) -> ActiveConfig:
    orders = standing.read(ctx)
    for _ in range(_ATTEMPTS):
        try:
            orders.store(ctx)
        except Conflict:
            with connection.open(ctx.deadline) as afresh:
                orders = standing.read(afresh)
        else:
            return orders
    raise Unavailable(f"{orders.control.target} keeps changing", reason="Contended")
