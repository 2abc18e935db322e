"""Decides what to do for each catalog. It reads and writes nothing."""

from msgspec.structs import replace

from glowplug.capabilities.catalogs import removal
from glowplug.capabilities.catalogs.actions import Unpack
from glowplug.capabilities.catalogs.outcomes import outcomes_for
from glowplug.capabilities.catalogs.plan_job import JobPlan, delete_job, plan_job
from glowplug.capabilities.catalogs.snapshot import BlockedCatalog, ObservedCatalog, Snapshot, subject_for
from glowplug.capabilities.catalogs.state import DELETE_AT_ONCE, Claim, State
from glowplug.errors import GlowplugError, Unavailable
from glowplug.reconcile.actions import Action
from glowplug.reconcile.backoff import Failure
from glowplug.reconcile.outcome import from_error
from glowplug.reconcile.plan import Plan, Step


def plan(snapshot: Snapshot) -> Plan:
    result = Plan(outcomes=list(snapshot.read_errors))

    may_unpack = snapshot.allows_slow_actions and not snapshot.paused
    for catalog in sorted(snapshot.catalogs, key=_failing_last):
        catalog_plan = _plan_catalog(snapshot, catalog, may_unpack)
        result += catalog_plan
        if _has_unpack(catalog_plan):
            may_unpack = False  # One unpack at a time bounds the memory.

    for blocked in snapshot.blocked:
        result += _plan_blocked(snapshot, blocked)
    for unavailable in snapshot.unavailable:
        actions = unavailable.set_status(State(), snapshot.settings, snapshot.now)
        result += _step(subject_for(unavailable.target.name), "StatusUpdated", actions)
    for orphan in snapshot.orphans:
        result += _step(str(orphan.target), "JobRemoved", delete_job(orphan))
    result += removal.plan(snapshot)
    return result


def _failing_last(catalog: ObservedCatalog) -> tuple[bool, bool, str]:
    """A catalog that keeps failing must not keep the others from their turn."""
    has_failed = catalog.record.value.failure is not None
    return catalog.was_refused, has_failed, catalog.name


def _has_unpack(catalog_plan: Plan) -> bool:
    return any(isinstance(step.actions[-1], Unpack) for step in catalog_plan.steps)


def _plan_catalog(snapshot: Snapshot, catalog: ObservedCatalog, may_unpack: bool) -> Plan:
    state = _updated_state(catalog, snapshot.now)
    if catalog.source.by_job:
        job_plan = plan_job(snapshot, catalog, state)
        state = job_plan.state
        is_unpack_due = job_plan.pod_to_read is not None
    else:
        job_plan = JobPlan(state)
        is_unpack_due = _is_unpack_due(state, snapshot.now)

    result = Plan(outcomes=outcomes_for(snapshot, catalog, job_plan, is_unpack_due))
    actions = snapshot.clear_former_owner(catalog.record)
    # Saving a damaged record keeps a copy of it, so that comes first, and the next pass unpacks.
    if is_unpack_due and may_unpack and not catalog.record.is_damaged:
        actions.append(Unpack(catalog.record, state, snapshot.settings.retain, job_plan.pod_to_read))
        step = Step(catalog.subject, "CatalogUnpacked", actions, f"from {state.wanted}", catalog.owner_ref)
        result.steps.append(step)
        # The object's status is written while the unpack runs, so it should say Unpacking already.
        state = replace(state, claim=Claim(folder="", until=0))
    else:
        actions += catalog.record.save(state)
        actions += job_plan.actions
        result += _step(catalog.subject, "CatalogUpdated", actions, state.message)
        # Deleting folders writes the record too, so it waits until nothing else does.
        if state == catalog.record.value and not state.claim:
            result += removal.delete_expired_folders(snapshot, catalog.subject, catalog.record)

    if catalog.owner:
        status_actions = catalog.owner.set_status(state, snapshot.settings, snapshot.now)
        result += _step(catalog.subject, "StatusUpdated", status_actions, state.phase)
    return result


def _updated_state(catalog: ObservedCatalog, now: float) -> State:
    """The stored state, with all that this pass has learnt about the source and the store."""
    state = replace(catalog.record.value, name=catalog.name)
    state = state.with_source(catalog.source, now)
    if catalog.is_content_lost:
        state = state.with_content(None, keep_until=DELETE_AT_ONCE)
    if catalog.is_content_incomplete and state.content:
        state = replace(state, content=replace(state.content, needs_replacing=True))
    if state.claim and state.claim.has_expired(now):
        state = state.after_interruption(now, may_still_write=True)

    if catalog.source_error:
        return _with_source_error(state, catalog.source_error, now)
    if catalog.resolved_image:
        state = state.with_wanted(catalog.resolved_image, now)
        # The time is stored only for a poll interval, so that other ticks have nothing to write.
        if catalog.poll_seconds and state.is_check_due(catalog.poll_seconds, now):
            state = replace(state, checked=now)
    return state


def _with_source_error(state: State, error: GlowplugError, now: float) -> State:
    may_pass = isinstance(error, Unavailable)
    if may_pass and state.wanted:
        return state  # A registry that is down for a moment says nothing about the catalog.
    # The failure has no time. It is then the same on every tick, and is written only once.
    failure = Failure(error.reason, str(error), at=0)
    state = state.with_wanted("", now)
    return replace(state, failure=failure, fix=error.fix, final=not may_pass)


def _is_unpack_due(state: State, now: float) -> bool:
    if not state.wanted or state.is_current or state.claim:
        return False
    return state.is_try_due(now)


def _plan_blocked(snapshot: Snapshot, blocked: BlockedCatalog) -> Plan:
    subject = subject_for(blocked.name)
    owner = blocked.owner
    if not owner:
        return Plan(outcomes=[from_error(subject, blocked.error)])

    result = Plan(outcomes=[from_error(subject, blocked.error, owner.target)])
    if not isinstance(blocked.error, Unavailable):
        state = State().with_failure(blocked.error, snapshot.now, final=True)
        result += _step(subject, "StatusUpdated", owner.set_status(state, snapshot.settings, snapshot.now))
    return result


def _step(subject: str, reason: str, actions: list[Action], message: str = "") -> Plan:
    """A plan with one step, or an empty plan if there are no actions."""
    if not actions:
        return Plan()
    return Plan([Step(subject, reason, actions, message)])
