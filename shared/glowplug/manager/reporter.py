"""Reports each outcome once: in the log, as a Kubernetes Event, and in the record that status reads."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Literal

from glowplug.cluster.errors import Conflict
from glowplug.cluster.kinds import Json, ObjectRef
from glowplug.errors import GlowplugError, OutOfTime
from glowplug.logs import log
from glowplug.manager import records
from glowplug.manager.records import PROBLEMS, Problem, Problems
from glowplug.reconcile.context import Context
from glowplug.reconcile.events import CreateEvents, new_event
from glowplug.reconcile.metrics import Metric, emit
from glowplug.reconcile.outcome import OUT_OF_TIME, RACED, Outcome

FAILURES = Metric("glowplug_failures_total", "counter", "Failures, by capability and reason.", ("reason",))

_MOST_PROBLEMS = 50
_LONGEST_MESSAGE = 1000
# For one invocation. A rollout over thousands of nodes must not flood the API server.
_MOST_EVENTS = 20

# A subject and a reason.
_Key = tuple[str, str]


class Reporter:
    """Serves one capability through one invocation."""

    def __init__(self, capability: str, event_id: str) -> None:
        self._capability = capability
        self._event_id = event_id
        self._open_failures: dict[_Key, Outcome] = {}
        self._logged: set[_Key] = set()
        self._events_left = _MOST_EVENTS
        # The previous pass met these without asking any registry or cloud. So every pass would meet them,
        # and a pass that does not has seen them resolved.
        self._visible_in_cluster: set[_Key] = set()

    @property
    def open_failures(self) -> list[Outcome]:
        """The failures that this invocation has met, and that are not resolved yet."""
        return list(self._open_failures.values())

    def report(
        self,
        ctx: Context,
        changes: Sequence[Outcome],
        conditions: Sequence[Outcome],
        checked_everything: bool,
    ) -> None:
        """Reports one pass. An earlier failure is resolved if this pass would have met it, and did not."""
        failures = {_key(outcome): outcome for outcome in conditions if outcome.state == "failed"}
        checked_subjects = _checked_subjects([*changes, *conditions])

        def is_open(key: _Key) -> bool:
            subject, _ = key
            was_checked = checked_everything or subject in checked_subjects or key in self._visible_in_cluster
            return key in failures or not was_checked

        still_open = {key: outcome for key, outcome in self._open_failures.items() if is_open(key)}
        self._open_failures = still_open | failures
        new_failures = self._update_problems(ctx, failures, is_open)
        self._visible_in_cluster = set() if ctx.pending else set(failures)

        for outcome in changes:
            self._log(outcome)
        for outcome in conditions:
            self._log_once(outcome)
        self._create_events(ctx, [*new_failures, *changes])

    def _update_problems(
        self, ctx: Context, failures: dict[_Key, Outcome], is_open: Callable[[_Key], bool]
    ) -> list[Outcome]:
        """Returns the failures that the record did not hold yet."""
        new_failures: list[Outcome] = []
        # If this fails the log still has them, and the next pass tries again.
        with suppress(GlowplugError, OutOfTime):
            record = records.read(ctx, PROBLEMS, self._capability)
            problems = [problem for problem in record.value.entries if is_open(_key(problem))]
            recorded = {_key(problem) for problem in problems}
            for key, outcome in failures.items():
                if key not in recorded and len(problems) < _MOST_PROBLEMS:
                    new_failures.append(outcome)
                    problems.append(_as_problem(outcome))
            try:
                records.write(ctx, record, Problems(tuple(problems)))
            except Conflict:
                records.reread(ctx, record)
        return new_failures

    def _log_once(self, condition: Outcome) -> None:
        # A notice is only for status. In the log it would say the same at every tick.
        is_notice = condition.state == "done"
        if not is_notice and _key(condition) not in self._logged:
            self._log(condition)
        self._logged.add(_key(condition))

    def _log(self, outcome: Outcome) -> None:
        fields = {
            "event_id": self._event_id,
            "capability": self._capability,
            "state": outcome.state,
            "subject": outcome.subject,
            "reason": outcome.reason,
        }
        if outcome.fix:
            fields["fix"] = outcome.fix
        log(_severity(outcome), str(outcome), **fields)
        if outcome.state == "failed":
            emit(FAILURES.of(capability=self._capability, reason=outcome.reason))

    def _create_events(self, ctx: Context, outcomes: Sequence[Outcome]) -> None:
        events = []
        for outcome in outcomes:
            if outcome.about and self._events_left:
                events.append(self._event(ctx, outcome, outcome.about))
                self._events_left -= 1

        with suppress(OutOfTime):
            CreateEvents(events).run(ctx)

    def _event(self, ctx: Context, outcome: Outcome, about: ObjectRef) -> Json:
        return new_event(
            about,
            outcome.reason,
            outcome.message,
            is_warning=outcome.state == "failed",
            capability=self._capability,
            instance=ctx.namespace,
            now=ctx.clock(),
        )


def _key(entry: Outcome | Problem) -> _Key:
    return entry.subject, entry.reason


def _checked_subjects(outcomes: Sequence[Outcome]) -> set[str]:
    """A step that lost a race or ran out of time says nothing about its subject."""
    return {outcome.subject for outcome in outcomes if outcome.reason not in (RACED, OUT_OF_TIME)}


def _as_problem(outcome: Outcome) -> Problem:
    return Problem(outcome.subject, outcome.reason, outcome.message[:_LONGEST_MESSAGE], outcome.fix)


def _severity(outcome: Outcome) -> Literal["INFO", "WARNING", "ERROR"]:
    if outcome.state != "failed":
        return "INFO"
    needs_a_person = outcome.after is None
    return "ERROR" if needs_a_person else "WARNING"
