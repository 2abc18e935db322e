"""What to do for each catalog. It is pure."""

from dataclasses import replace

from glowplug.capabilities.catalogs import plan_job, removal
from glowplug.capabilities.catalogs.actions import Unpack
from glowplug.capabilities.catalogs.plan_job import Turn
from glowplug.capabilities.catalogs.snapshot import Seen, Snapshot
from glowplug.capabilities.catalogs.state import Claim, State
from glowplug.errors import Unavailable
from glowplug.reconcile.actions import Action, Delete
from glowplug.reconcile.backoff import Failure
from glowplug.reconcile.outcome import Outcome, failed, from_error, waiting
from glowplug.reconcile.plan import Plan, Step

_POLL_SECONDS = 5.0  # A change to what was read ends the wait sooner.
_NEXT_TICK = 60.0
_STUCK_FIX = "Check the image's name, its pull Secret and helperImage, and the namespace's policies."


def plan(snapshot: Snapshot) -> Plan:
    result = Plan(outcomes=list(snapshot.unread))
    may_unpack = not snapshot.brief
    # One unpack at a time bounds the memory. One that keeps failing goes last.
    for seen in sorted(snapshot.catalogs, key=lambda s: (s.is_refused, bool(s.record.value.failure), s.name)):
        own = _catalog(snapshot, seen, may_unpack)
        may_unpack &= not any(isinstance(step.actions[-1], Unpack) for step in own.steps)
        result += own
    for subject, (catalog, error) in snapshot.blocked.items():
        result.outcomes.append(from_error(subject, error, catalog.target if catalog else None))
        if catalog and not isinstance(error, Unavailable):
            state = State().failing(error.reason, str(error), error.fix, snapshot.now)
            result += _step(subject, "StatusUpdated", catalog.report(state, snapshot.now))
    for stray in snapshot.strays:
        result += _step(str(stray.target), "JobRemoved", [] if stray.deleting else [Delete(stray.target)])
    result += removal.plan(snapshot)
    return result


def _catalog(snapshot: Snapshot, seen: Seen, may_unpack: bool) -> Plan:
    state = _updated(seen, snapshot.now)
    if seen.source.by_job and not seen.resolved:
        turn = plan_job.turn(snapshot, seen, state)
        is_ready = turn.pod is not None
    else:
        turn = Turn(state, [Delete(seen.running.job.target)] if seen.running and seen.source.by_job else [])
        is_ready = (
            bool(state.wanted) and not (state.is_current or state.claim) and state.retry_in(snapshot.now) == 0
        )
    state = shown = turn.state
    first = snapshot.unreport(seen.record)
    result = Plan(outcomes=_outcomes(snapshot, seen, turn, is_ready))
    if is_ready and may_unpack and not snapshot.paused:
        unpack = Unpack(seen.record, state, snapshot.settings.retain, turn.pod)
        result.steps.append(
            Step(seen.subject, "CatalogUnpacked", [*first, unpack], f"from {state.wanted}", seen.about)
        )
        shown = replace(state, claim=Claim("", 0))
    else:
        result += _step(
            seen.subject, "CatalogUpdated", [*first, *seen.record.save(state), *turn.actions], state.message
        )
        if state == seen.record.value and not state.claim:
            result += removal.sweep(snapshot, seen.subject, seen.record)
    if seen.catalog:
        result += _step(seen.subject, "StatusUpdated", seen.catalog.report(shown, snapshot.now), shown.phase)
    return result


def _updated(seen: Seen, now: float) -> State:
    state = replace(seen.record.value, name=seen.name).following(seen.source, now)
    if seen.is_lost:
        state = state.serving(None, until=0.0)
    if state.claim and state.claim.until <= now:
        state = state.interrupted(now, may_write=True)
    if isinstance(seen.resolved, str):
        return state.wanting(seen.resolved, now) if seen.resolved else state
    error = seen.resolved
    if isinstance(error, Unavailable) and state.wanted:
        return state  # A registry that is down for a moment says nothing about the catalog.
    failure = Failure(error.reason, str(error), at=0)  # The same on every tick, so it is written once.
    return replace(
        state.wanting("", now), failure=failure, fix=error.fix, final=not isinstance(error, Unavailable)
    )


def _outcomes(snapshot: Snapshot, seen: Seen, turn: Turn, is_ready: bool) -> list[Outcome]:
    state, about = turn.state, seen.about
    found = []
    if isinstance(seen.resolved, Unavailable) and state.wanted:
        found.append(replace(from_error(seen.subject, seen.resolved, about), after=_NEXT_TICK))
    if state.claim:
        found.append(waiting(seen.subject, "Unpacking", state.message, after=_POLL_SECONDS))
    elif snapshot.paused and (is_ready or state.phase == "Pending"):
        found.append(waiting(seen.subject, "Paused", state.message, after=None))
    elif is_ready:
        after = None if seen.is_refused else 0.0
        found.append(waiting(seen.subject, "Unpacking", f"unpacking {state.wanted}", after=after))
    elif state.stuck:
        found.append(
            failed(seen.subject, "UnpackPending", state.stuck, after=_NEXT_TICK, fix=_STUCK_FIX, about=about)
        )
    elif turn.is_starting and not seen.is_refused:
        found.append(waiting(seen.subject, "JobStarting", f"pulling {state.source.ref}", after=_POLL_SECONDS))
    elif state.is_failing and state.failure:
        after = state.retry_in(snapshot.now) if state.failure.at or state.final else _NEXT_TICK
        reason, message = state.failure.reason, state.failure.message
        found.append(failed(seen.subject, reason, message, after=after, fix=state.fix, about=about))
    elif not state.is_current:
        found.append(waiting(seen.subject, "Pending", state.message, after=None))
    return found


def _step(subject: str, reason: str, actions: list[Action], message: str = "") -> Plan:
    return Plan([Step(subject, reason, actions, message)] if actions else [])
