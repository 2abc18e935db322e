"""What dispatch itself stores. One list reads it all."""

from dataclasses import dataclass, field
from typing import TypeVar

from glowplug.cluster.kinds import CONFIG_MAP
from glowplug.cluster.query import Query
from glowplug.events.triggers import Change, Push
from glowplug.reconcile.context import Context
from glowplug.reconcile.ownership import CORE, selector
from glowplug.reconcile.records import Record, RecordType

T = TypeVar("T")


@dataclass(frozen=True)
class Control:
    config: str = ""  # The last valid config.yaml.
    active: tuple[str, ...] = ()  # The capabilities that have run, and have not been torn down since.


@dataclass(frozen=True)
class Heartbeat:
    ran: dict[str, float] = field(default_factory=dict)  # By function.


@dataclass(frozen=True)
class Pause:
    since: float = 0.0
    reason: str = ""


@dataclass(frozen=True)
class Lease:
    """Who carries a capability's chain of hand-overs, and the hints that others have left for it."""

    holder: str = ""
    until: float = 0.0
    tick: bool = False
    pushes: tuple[Push, ...] = ()
    changes: tuple[Change, ...] = ()


@dataclass(frozen=True)
class Problem:
    subject: str
    reason: str
    message: str = ""
    fix: str = ""


@dataclass(frozen=True)
class Problems:
    """The failures that a capability's passes have met, and that still stand."""

    entries: tuple[Problem, ...] = ()


CONTROL = RecordType(CORE, "control", Control)
HEARTBEAT = RecordType(CORE, "heartbeat", Heartbeat)
PAUSE = RecordType(CORE, "pause", Pause)
CHAIN = RecordType(CORE, "chain", Lease)
PROBLEMS = RecordType(CORE, "problems", Problems)


def name_of(type: RecordType[T], capability: str = "") -> str:
    return f"glowplug-{type.name}-{capability.lower()}".rstrip("-")


def read(ctx: Context, type: RecordType[T], capability: str = "") -> Record[T]:
    name = name_of(type, capability)
    for body in ctx.informers.items(Query(CONFIG_MAP, ctx.namespace, labels=selector(CORE))):
        if body["metadata"]["name"] == name:
            return type.decode(body)
    return type.empty(ctx.namespace, name)


def write(ctx: Context, record: Record[T], value: T) -> None:
    """Raises Conflict unless the record is still as it was read."""
    for action in record.save(value):
        action.run(ctx)


def reread(ctx: Context, record: Record[T]) -> Record[T]:
    """After a Conflict: the record as it is now, however far behind the watch is."""
    body = ctx.cluster.get(CONFIG_MAP, ctx.namespace, record.name)
    if body is None or body["metadata"]["uid"] != record.target.uid:
        ctx.informers.record_delete(record.target)
    if body is None:
        return record.type.empty(ctx.namespace, record.name)
    ctx.informers.record_write(CONFIG_MAP, body)
    return record.type.decode(body)
