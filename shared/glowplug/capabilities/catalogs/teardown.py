"""Removes the Jobs, the stored content, the ConfigMaps, and the status of catalog objects."""

from glowplug.capabilities.catalogs import records, removal
from glowplug.capabilities.catalogs.objects.reading import former_owners
from glowplug.capabilities.catalogs.observe_jobs import read_leftover_jobs
from glowplug.capabilities.catalogs.records import TRASH, TRASH_NAME, HasRetired
from glowplug.capabilities.catalogs.snapshot import subject_for
from glowplug.capabilities.catalogs.state import State
from glowplug.reconcile.actions import Delete
from glowplug.reconcile.context import Context, Mode
from glowplug.reconcile.outcome import from_error, waiting
from glowplug.reconcile.plan import Plan, Step
from glowplug.reconcile.records import Record

_POLL_SECONDS = 5


def teardown(ctx: Context) -> Plan:
    plan = Plan()
    for job in read_leftover_jobs(ctx):
        if not job.deleting:
            plan.steps.append(Step(str(job.target), "JobRemoved", [Delete(job.target)]))

    catalog_records = records.read_all(ctx)
    for name, error in catalog_records.unreadable.items():
        plan.outcomes.append(from_error(name, error))
    for record in catalog_records.readable.values():
        plan += _remove_catalog(ctx, record)

    trash = TRASH.read(ctx, TRASH_NAME)
    if trash.exists:
        plan += _delete_folders_then_record(ctx, removal.TRASH_SUBJECT, trash)
    return plan


def _remove_catalog(ctx: Context, record: Record[State]) -> Plan:
    now = ctx.clock()
    state = record.value
    subject = subject_for(state.name)
    if state.claim and not state.claim.has_expired(now):
        outcome = waiting(
            subject, "Unpacking", "an unpack is still writing to the store", after=_POLL_SECONDS
        )
        return Plan(outcomes=[outcome])

    withdrawal = removal.withdraw(record, now, retain=0)
    if not withdrawal:
        return _delete_folders_then_record(ctx, subject, record)

    actions = []
    for owner in former_owners(ctx, [record]).values():
        actions += owner.clear_status()
    return Plan([Step(subject, "CatalogWithdrawn", actions + withdrawal)])


def _delete_folders_then_record(ctx: Context, subject: str, record: Record[HasRetired]) -> Plan:
    """The record goes in a later pass than its folders, so that none is forgotten if deleting it fails."""
    if ctx.mode is Mode.QUICK:
        return Plan(outcomes=[waiting(subject, "Removing", after=0)])
    folders = [retired.folder for retired in record.value.retired]
    if folders:
        return removal.delete_folders(subject, record, folders)
    return Plan([Step(subject, "CatalogRemoved", record.delete())])
