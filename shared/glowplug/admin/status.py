"""`glowplug status`: what each capability sees now, and the problems that its functions have recorded."""

import re
from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import asdict

from glowplug.cluster.kinds import NODE, Json
from glowplug.cluster.units import show_time
from glowplug.deadline import Deadline
from glowplug.errors import GlowplugError
from glowplug.events.triggers import Change, Tick, Trigger
from glowplug.manager import active_config, records
from glowplug.manager.active_config import ActiveConfig
from glowplug.manager.capabilities import WARM, load
from glowplug.manager.connection import Connection
from glowplug.manager.loop import single_pass
from glowplug.manager.passes import TEARING_DOWN, Request
from glowplug.manager.records import HEARTBEAT, PROBLEMS
from glowplug.reconcile import damage
from glowplug.reconcile.context import Context, Mode
from glowplug.reconcile.outcome import OUT_OF_TIME, RACED, Outcome, failed, from_error, waiting
from glowplug.reconcile.reconciler import StatusRow
from glowplug.reconcile.records import BadRecord

FUNCTIONS = ("push", "tick", "audit")

_BOOKKEEPING_REASONS = ("Indexed", "Recorded", "Recording", "RecordBackedUp", RACED, OUT_OF_TIME)
_NODE_NAME = re.compile(r"[a-z0-9.-]+")


class Section(Struct, frozen=True):
    """The status of one capability."""

    rows: Sequence[StatusRow]
    outcomes: Sequence[Outcome]
    summary: str = ""

    @property
    def ready(self) -> bool:
        all_rows_full = all(row.ready >= row.total for row in self.rows)
        has_failure = any(outcome.state == "failed" for outcome in self.outcomes)
        return all_rows_full and not has_failure

    def to_json(self) -> Json:
        section = {
            "ready": self.ready,
            "items": [asdict(row) for row in self.rows],
            "outcomes": [_outcome_json(outcome) for outcome in self.outcomes],
        }
        if self.summary:
            section["summary"] = self.summary
        return section


class Status(Struct, frozen=True):
    namespace: str
    now: float
    config: ActiveConfig

    last_ran: dict[str, float]
    """By function."""

    sections: dict[str, Section]

    node: str = ""
    """The node that it is narrowed to, if any."""

    warnings: Sequence[Outcome] = ()
    """About Glowplug's own records."""

    @property
    def ready(self) -> bool:
        if self.config.errors:
            return False
        return all(section.ready for section in self.sections.values())

    def to_json(self) -> Json:
        last_ran: dict[str, str | None] = dict.fromkeys(FUNCTIONS)
        for function, at in self.last_ran.items():
            last_ran[function] = show_time(at)

        paused = None
        if pause := self.config.pause:
            paused = {"since": show_time(pause.since), "reason": pause.reason}

        return {
            "ready": self.ready,
            "namespace": self.namespace,
            "node": self.node or None,
            "configuration": _configuration_json(self.config),
            "paused": paused,
            "lastRan": last_ran,
            "warnings": [_outcome_json(outcome) for outcome in self.warnings],
            "capabilities": {name: section.to_json() for name, section in self.sections.items()},
        }


def status(connection: Connection, deadline: Deadline, node: str = "") -> Status:
    with connection.open(deadline) as ctx:
        return read(ctx, node)


def read(ctx: Context, node: str = "") -> Status:
    """Changes nothing, and asks no registry or cloud. With `node`, it reads that node and no other."""
    config = active_config.read(ctx)
    if node:
        sections = _sections_of_node(ctx, config, node)
    else:
        sections = {name: _section(ctx, config, name, Tick()) for name in config.capabilities}

    warnings = damage.read_copies(ctx)
    if config.control_error:
        warnings.append(config.control_error)
    if config.control.is_damaged:
        warnings.append(damage.damaged(config.control.target))
    last_ran = _read_heartbeat(ctx, warnings)
    return Status(ctx.namespace, ctx.clock(), config, last_ran, sections, node, warnings)


def without_bookkeeping(outcomes: Iterable[Outcome]) -> list[Outcome]:
    """Leaves out what a person does not care about, such as that a record was saved."""
    kept = []
    for outcome in outcomes:
        if outcome.state == "failed" or outcome.reason not in _BOOKKEEPING_REASONS:
            kept.append(outcome)
    return kept


def _read_heartbeat(ctx: Context, warnings: list[Outcome]) -> dict[str, float]:
    try:
        heartbeat = records.read(ctx, HEARTBEAT)
    except BadRecord as error:
        warnings.append(from_error("heartbeat", error))
        return {}
    if heartbeat.is_damaged:
        warnings.append(damage.damaged(heartbeat.target))
    return heartbeat.value.ran


def _sections_of_node(ctx: Context, config: ActiveConfig, node: str) -> dict[str, Section]:
    if not _NODE_NAME.fullmatch(node) or not ctx.informers.get(NODE, "", node):
        fix = "`kubectl get nodes` lists them."
        raise GlowplugError(f"there is no node {node!r}", reason="NoSuchNode", fix=fix)
    if WARM not in config.capabilities:
        return {}

    # Given this trigger, `warm` reads only that node.
    node_changed = Change("update", NODE.group, NODE.plural, name=node)
    section = _section(ctx, config, WARM, node_changed)
    subjects = {WARM, f"node/{node}"}
    subjects.update(row.name for row in section.rows)
    outcomes = [outcome for outcome in section.outcomes if outcome.subject in subjects]
    return {WARM: Section(section.rows, outcomes)}


def _section(ctx: Context, config: ActiveConfig, capability: str, trigger: Trigger) -> Section:
    rows = []
    summary = ""
    if config.is_on(capability):
        result = single_pass(ctx, Request(capability, Mode.STATUS, [trigger], config))
        outcomes = result.conditions
        if not result.error:
            rows = load(capability).status(result.snapshot)
            summary = load(capability).summary(result.snapshot)
    else:
        outcomes = [waiting(capability, TEARING_DOWN, "it has left the configuration", after=None)]

    seen = {(outcome.subject, outcome.reason) for outcome in outcomes}
    for problem in _recorded_problems(ctx, capability):
        if (problem.subject, problem.reason) not in seen:
            outcomes.append(problem)
    return Section(rows, without_bookkeeping(outcomes), summary)


def _recorded_problems(ctx: Context, capability: str) -> list[Outcome]:
    """The failures that only a function can meet, since it asks registries and clouds, and writes."""
    try:
        problems = records.read(ctx, PROBLEMS, capability).value.entries
    except GlowplugError as error:
        return [from_error(capability, error)]
    return [failed(problem.subject, problem.reason, problem.message, fix=problem.fix) for problem in problems]


def _configuration_json(config: ActiveConfig) -> Json:
    if not config.configuration:
        serving = "none"
    elif config.error:
        serving = "lastValid"
    else:
        serving = "current"
    return {"serving": serving, "error": config.error.message if config.error else None}


def _outcome_json(outcome: Outcome) -> Json:
    return {
        "state": outcome.state,
        "subject": outcome.subject,
        "reason": outcome.reason,
        "message": outcome.message,
        "fix": outcome.fix,
    }
