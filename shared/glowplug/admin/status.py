"""How things stand: what each capability sees now, and what its functions have met."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from glowplug.cluster.kinds import NODE, Json
from glowplug.cluster.units import show_time
from glowplug.deadline import Deadline
from glowplug.errors import GlowplugError
from glowplug.events.triggers import Change
from glowplug.manager import active_config as standing
from glowplug.manager import records
from glowplug.manager.active_config import ActiveConfig
from glowplug.manager.capabilities import WARM, load
from glowplug.manager.connection import Connection
from glowplug.manager.records import HEARTBEAT, PROBLEMS
from glowplug.reconcile.context import Cache, Context
from glowplug.reconcile.outcome import Outcome, failed, from_error, waiting
from glowplug.reconcile.reconciler import StatusRow

FUNCTIONS = ("push", "tick", "audit")

_BOOKKEEPING = ("Indexed", "Recorded", "Recording", "Raced", "OutOfTime")


@dataclass(frozen=True)
class Section:
    items: Sequence[StatusRow]
    outcomes: Sequence[Outcome]

    @property
    def ready(self) -> bool:
        full = all(item.ready >= item.total for item in self.items)
        return full and not any(outcome.state == "failed" for outcome in self.outcomes)

    def to_json(self) -> Json:
        fields = ("state", "subject", "reason", "message", "fix")
        return {
            "ready": self.ready,
            "items": [vars(item) for item in self.items],
            "outcomes": [{key: getattr(outcome, key) for key in fields} for outcome in self.outcomes],
        }


@dataclass(frozen=True)
class Status:
    namespace: str
    now: float
    orders: ActiveConfig
    ran: dict[str, float]
    sections: dict[str, Section]
    node: str = ""  # The one that it is narrowed to.

    @property
    def ready(self) -> bool:
        return not self.orders.fault and all(section.ready for section in self.sections.values())

    def to_json(self) -> Json:
        fault, pause = self.orders.fault, self.orders.pause
        serving = "none" if not self.orders.configuration else "lastValid" if fault else "current"
        return {
            "ready": self.ready,
            "namespace": self.namespace,
            "node": self.node or None,
            "configuration": {"serving": serving, "error": fault.message if fault else None},
            "paused": {"since": show_time(pause.since), "reason": pause.reason} if pause else None,
            "lastRan": dict.fromkeys(FUNCTIONS) | {name: show_time(at) for name, at in self.ran.items()},
            "capabilities": {name: section.to_json() for name, section in self.sections.items()},
        }


def status(connection: Connection, deadline: Deadline, node: str = "") -> Status:
    with connection.open(deadline) as ctx:
        return read(connection, ctx, node)


def read(connection: Connection, ctx: Context, node: str = "") -> Status:
    """Changes nothing, and asks no registry or cloud. With `node`, it reads that node and no other."""
    orders = standing.read(ctx)
    ctx, names = orders.brief(connection, ctx), orders.capabilities
    if node:
        _check_node(ctx, node)
        ctx = replace(ctx, triggers=[Change("update", NODE.group, NODE.plural, name=node)])
        names = [name for name in names if name == WARM]
    sections = {name: _section(replace(ctx, memo={}, cache=Cache()), name, orders) for name in names}
    if node:
        sections = {name: _of_node(section, node) for name, section in sections.items()}
    ran = records.read(ctx, HEARTBEAT).value.ran
    return Status(ctx.namespace, ctx.clock(), orders, ran, sections, node)


def worth_telling(outcomes: Iterable[Outcome]) -> list[Outcome]:
    return [o for o in outcomes if o.state == "failed" or o.reason not in _BOOKKEEPING]


def _check_node(ctx: Context, node: str) -> None:
    if not re.fullmatch(r"[a-z0-9.-]+", node) or not ctx.informers.get(NODE, "", node):
        fix = "`kubectl get nodes` lists them."
        raise GlowplugError(f"there is no node {node!r}", reason="NoSuchNode", fix=fix)


def _of_node(section: Section, node: str) -> Section:
    subjects = {WARM, f"node/{node}", *(item.name for item in section.items)}
    return Section(section.items, [outcome for outcome in section.outcomes if outcome.subject in subjects])


def _section(ctx: Context, name: str, orders: ActiveConfig) -> Section:
    items: list[StatusRow] = []
    outcomes = [waiting(name, "TearingDown", "it has left the configuration", after=None)]
    recorded: Sequence[records.Problem] = ()
    try:
        recorded = records.read(ctx, PROBLEMS, name).value.entries
        if orders.configuration and name in orders.configuration.settings:
            capability = load(name)
            snapshot = capability.observe(ctx, orders.configuration.settings[name])
            items, outcomes = capability.status(snapshot), capability.plan(snapshot).outcomes
    except GlowplugError as error:
        outcomes = [from_error(name, error)]
    known = {(outcome.subject, outcome.reason) for outcome in outcomes}
    met = [
        failed(p.subject, p.reason, p.message, fix=p.fix)
        for p in recorded
        if (p.subject, p.reason) not in known
    ]
    return Section(items, worth_telling([*outcomes, *met]))
