"""Removes the Jobs, the stored content and the ConfigMaps, and the status of Catalog objects."""

from glowplug.capabilities.catalogs import records, removal
from glowplug.capabilities.catalogs.observe import leftover_jobs
from glowplug.capabilities.catalogs.records import TRASH, TRASH_NAME, T
from glowplug.capabilities.catalogs.snapshot import subject
from glowplug.capabilities.catalogs.sources import owners
from glowplug.capabilities.catalogs.state import State
from glowplug.errors import GlowplugError
from glowplug.reconcile.actions import Delete
from glowplug.reconcile.context import Context, Mode
from glowplug.reconcile.outcome import from_error, waiting
from glowplug.reconcile.plan import Plan, Step
from glowplug.reconcile.records import Record


def teardown(ctx: Context) -> Plan:
    plan = Plan()
    for job in leftover_jobs(ctx):
        if not job.deleting:
            plan.steps.append(Step(str(job.target), "JobRemoved", [Delete(job.target)]))
    for name, record in sorted(records.read_all(ctx).items()):
        if isinstance(record, GlowplugError):
            plan.outcomes.append(from_error(name, record))
        else:
            plan += _catalog(ctx, record)
    if (trash := TRASH.read(ctx, TRASH_NAME)).version:
        plan += _cleared(ctx, removal.REMOVED, trash)
    return plan


def _catalog(ctx: Context, record: Record[State]) -> Plan:
    state, about, now = record.value, subject(record.value.name), ctx.clock()
    if state.claim and state.claim.until > now:
        return Plan(
            outcomes=[waiting(about, "Unpacking", "an unpack is still writing to the store", after=5)]
        )
    if withdrawal := removal.withdraw(record, now, retain=0):
        statuses = [action for catalog in owners(ctx, [record]).values() for action in catalog.unreport()]
        return Plan([Step(about, "CatalogWithdrawn", [*statuses, *withdrawal])])
    return _cleared(ctx, about, record)


def _cleared(ctx: Context, about: str, record: Record[T]) -> Plan:
    if ctx.mode is Mode.QUICK:
        return Plan(outcomes=[waiting(about, "Removing", after=0)])
    if folders := tuple(retired.folder for retired in record.value.retired):
        return removal.clear(about, record, folders)
    return Plan([Step(about, "CatalogRemoved", record.delete())])
