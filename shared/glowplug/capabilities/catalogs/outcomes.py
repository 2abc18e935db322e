"""What a plan reports about one catalog, and when the next pass should look at it again."""

from msgspec.structs import replace

from glowplug.capabilities.catalogs.plan_job import JobPlan
from glowplug.capabilities.catalogs.snapshot import ObservedCatalog, Snapshot
from glowplug.capabilities.catalogs.state import State
from glowplug.errors import GlowplugError, Unavailable
from glowplug.reconcile.backoff import Failure
from glowplug.reconcile.damage import damaged
from glowplug.reconcile.outcome import Outcome, failed, from_error, waiting

# A change to a record or a pod ends this wait sooner.
_POLL_SECONDS = 5.0
# An invocation does not wait this long, so the retry is left to the next tick.
_NEXT_TICK_SECONDS = 60.0

_STUCK_FIX = "Check the image's name, its pull Secret and helperImage, and the namespace's policies."


def outcomes_for(
    snapshot: Snapshot,
    catalog: ObservedCatalog,
    job_plan: JobPlan,
    is_unpack_due: bool,
) -> list[Outcome]:
    outcomes = []
    if catalog.record.is_damaged:
        outcomes.append(damaged(catalog.record.target))
    if catalog.store_error:
        outcomes.append(_lookup_failed(catalog, catalog.store_error))
    # Once an image is known, an outage of its registry is not stored as a failure, so it is reported here.
    if isinstance(catalog.source_error, Unavailable) and job_plan.state.wanted:
        outcomes.append(_lookup_failed(catalog, catalog.source_error))

    progress = _progress(snapshot, catalog, job_plan, is_unpack_due)
    if progress:
        outcomes.append(progress)
    return outcomes


def _lookup_failed(catalog: ObservedCatalog, error: GlowplugError) -> Outcome:
    outcome = from_error(catalog.subject, error, catalog.owner_ref)
    if isinstance(error, Unavailable):
        # Only a trigger leads to a lookup, so another pass in this invocation would not ask again.
        return replace(outcome, after=_NEXT_TICK_SECONDS)
    return outcome


def _progress(
    snapshot: Snapshot,
    catalog: ObservedCatalog,
    job_plan: JobPlan,
    is_unpack_due: bool,
) -> Outcome | None:
    """Why the catalog is not yet as it should be, or None if it is."""
    state = job_plan.state
    subject = catalog.subject
    if state.claim:
        return waiting(subject, "Unpacking", state.message, after=_POLL_SECONDS)
    if snapshot.paused and (is_unpack_due or state.phase == "Pending"):
        return waiting(subject, "Paused", state.message, after=None)
    if is_unpack_due:
        # After a refusal, another pass at once would only be refused again.
        after = None if catalog.was_refused else 0.0
        return waiting(subject, "Unpacking", f"unpacking {state.wanted}", after=after)
    if state.stuck:
        return failed(
            subject,
            "UnpackPending",
            state.stuck,
            after=_NEXT_TICK_SECONDS,
            fix=_STUCK_FIX,
            about=catalog.owner_ref,
        )
    if job_plan.is_starting and not catalog.was_refused:
        return waiting(subject, "JobStarting", f"pulling {state.source.ref}", after=_POLL_SECONDS)
    if state.failure and state.is_failing:
        return _failed(catalog, state, state.failure, snapshot.now)
    if not state.is_current:
        return waiting(subject, "Pending", state.message, after=None)
    return None


def _failed(catalog: ObservedCatalog, state: State, failure: Failure, now: float) -> Outcome:
    # A failure to resolve the source has no time and no backoff, because every tick asks again.
    is_retried_by_ticks = not failure.at and not state.final
    after = _NEXT_TICK_SECONDS if is_retried_by_ticks else state.seconds_until_retry(now)
    return failed(
        catalog.subject,
        failure.reason,
        failure.message,
        after=after,
        fix=state.fix,
        about=catalog.owner_ref,
    )
