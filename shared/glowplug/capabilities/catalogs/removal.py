"""Removes what is no longer asked for. Content leaves its ConfigMap before it leaves the store."""

from glowplug.capabilities.catalogs.actions import Clear
from glowplug.capabilities.catalogs.records import T, Trash
from glowplug.capabilities.catalogs.snapshot import Snapshot, subject
from glowplug.capabilities.catalogs.state import Source, State
from glowplug.reconcile.actions import Action
from glowplug.reconcile.outcome import waiting
from glowplug.reconcile.plan import Plan, Step
from glowplug.reconcile.records import Record

REMOVED = "removed catalogs"


def plan(snapshot: Snapshot) -> Plan:
    """A removed catalog is withdrawn; then its folders move to the trash, and its ConfigMap goes."""
    result = Plan()
    withdrawn = []
    for record in snapshot.removed:
        if actions := withdraw(record, snapshot.now, snapshot.settings.retain):
            result.steps.append(
                Step(subject(record.value.name), "CatalogWithdrawn", [*snapshot.unreport(record), *actions])
            )
        else:
            withdrawn.append(record)
    if withdrawn:
        moved = [each for record in withdrawn for each in record.value.retired]
        retired = dict.fromkeys([*snapshot.trash.value.retired, *moved])
        deletes = [action for record in withdrawn for action in record.delete()]
        names = ", ".join(record.value.name for record in withdrawn)
        actions = [*snapshot.trash.save(Trash(tuple(retired))), *deletes]
        result.steps.append(Step(REMOVED, "CatalogRemoved", actions, names))
    if result.steps:
        result.outcomes.append(waiting(REMOVED, "Removing", after=0.5))
    if not withdrawn:
        result += sweep(snapshot, REMOVED, snapshot.trash)
    return result


def withdraw(record: Record[State], now: float, retain: float) -> list[Action]:
    return record.save(record.value.following(Source(), now).serving(None, now + retain))


def sweep(snapshot: Snapshot, about: str, record: Record[T]) -> Plan:
    """Clears the folders that nobody can be using any more."""
    due = tuple(retired.folder for retired in record.value.retired if retired.until <= snapshot.now)
    return clear(about, record, due) if due and not snapshot.brief else Plan()


def clear(about: str, record: Record[T], folders: tuple[str, ...]) -> Plan:
    return Plan([Step(about, "ContentRemoved", [Clear(record, folders)], ", ".join(folders))])
