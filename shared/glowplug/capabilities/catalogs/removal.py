"""Removes catalogs that are no longer asked for, and folders that are no longer served.

A catalog goes in three passes. First it is withdrawn: its ConfigMap stops naming the content. Then its
folders are listed in the trash record, and its ConfigMap is deleted. After `retain`, the folders go too.
"""

from msgspec.structs import replace

from glowplug.capabilities.catalogs.actions import Clear
from glowplug.capabilities.catalogs.records import HasRetired, Trash
from glowplug.capabilities.catalogs.snapshot import Snapshot, subject_for
from glowplug.capabilities.catalogs.state import STOP_WRITING_SECONDS, Source, State
from glowplug.reconcile.actions import Action
from glowplug.reconcile.outcome import waiting
from glowplug.reconcile.plan import Plan, Step
from glowplug.reconcile.records import Record
from glowplug.reconcile.times import is_in_future

TRASH_SUBJECT = "removed catalogs"

_NEXT_PASS_SECONDS = 0.5


def plan(snapshot: Snapshot) -> Plan:
    result = Plan()
    withdrawn = []
    for record in snapshot.removed:
        withdrawal = withdraw(record, snapshot.now, snapshot.settings.retain)
        if withdrawal:
            actions = snapshot.clear_former_owner(record) + withdrawal
            result.steps.append(Step(subject_for(record.value.name), "CatalogWithdrawn", actions))
        else:
            withdrawn.append(record)

    # Both of these write the trash record, so a pass does only one of them.
    if withdrawn:
        result.steps.append(_move_to_trash(withdrawn, snapshot.trash))
    else:
        result += delete_expired_folders(snapshot, TRASH_SUBJECT, snapshot.trash)

    if snapshot.removed:
        result.outcomes.append(waiting(TRASH_SUBJECT, "Removing", after=_NEXT_PASS_SECONDS))
    return result


def withdraw(record: Record[State], now: float, retain: float) -> list[Action]:
    """The actions that stop serving the catalog. There are none if it has been withdrawn already."""
    state = record.value.with_source(Source(), now)
    state = state.with_content(None, keep_until=now + retain)
    return record.save(state)


def delete_expired_folders(snapshot: Snapshot, subject: str, record: Record[HasRetired]) -> Plan:
    corrected = _without_future_times(record.value, snapshot)
    if corrected != record.value:
        return Plan(
            [Step(subject, "CatalogUpdated", record.save(corrected), "a stored time was in the future")]
        )
    if not snapshot.allows_slow_actions:
        return Plan()
    expired = [retired.folder for retired in record.value.retired if retired.until <= snapshot.now]
    return delete_folders(subject, record, expired)


def delete_folders(subject: str, record: Record[HasRetired], folders: list[str]) -> Plan:
    if not folders:
        return Plan()
    clear = Clear(record, tuple(folders))
    return Plan([Step(subject, "ContentRemoved", [clear], ", ".join(folders))])


def _without_future_times(value: HasRetired, snapshot: Snapshot) -> HasRetired:
    """A clock that was far ahead may have kept a folder for too long. Its time then starts again now."""
    longest_wait = max(snapshot.settings.retain, STOP_WRITING_SECONDS)
    latest = snapshot.now + longest_wait
    corrected = []
    for retired in value.retired:
        if is_in_future(retired.until, latest):
            retired = replace(retired, until=latest)
        corrected.append(retired)
    return replace(value, retired=tuple(corrected))


def _move_to_trash(records: list[Record[State]], trash: Record[Trash]) -> Step:
    all_retired = list(trash.value.retired)
    deletes = []
    for record in records:
        for retired in record.value.retired:
            # An earlier pass may have saved the trash, and then failed to delete the record.
            if retired not in all_retired:
                all_retired.append(retired)
        deletes += record.delete()

    actions = trash.save(Trash(tuple(all_retired))) + deletes
    names = ", ".join(record.value.name for record in records)
    return Step(TRASH_SUBJECT, "CatalogRemoved", actions, names)
