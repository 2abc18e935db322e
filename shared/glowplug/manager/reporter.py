"""Tells of outcomes, once each: as log lines, as Kubernetes Events, and in the record that status reads."""

from collections.abc import Sequence
from contextlib import suppress

from glowplug.cluster.errors import Conflict
from glowplug.cluster.kinds import EVENT, Json, ObjectRef
from glowplug.cluster.units import show_time
from glowplug.errors import GlowplugError, OutOfTime
from glowplug.logs import log
from glowplug.manager import records
from glowplug.manager.records import PROBLEMS, Problem, Problems
from glowplug.parallel import each
from glowplug.reconcile import ownership
from glowplug.reconcile.context import Context
from glowplug.reconcile.metrics import Metric, emit
from glowplug.reconcile.outcome import Outcome

FAILURES = Metric("glowplug_failures_total", "counter", "Failures, by capability and reason.", ("reason",))

_MOST_PROBLEMS = 50
_MOST_EVENTS = 20  # For one invocation: a rollout over thousands of nodes must not flood the API server.

_Key = tuple[str, str]


def _key(found: Outcome | Problem) -> _Key:
    return found.subject, found.reason


class Reporter:
    """For one capability, through one invocation."""

    def __init__(self, capability: str, event_id: str) -> None:
        self.failures: dict[_Key, Outcome] = {}  # Those that this invocation met, and that still stand.
        self._capability = capability
        self._event_id = event_id
        self._logged: set[_Key] = set()
        self._without_news: set[_Key] = set()
        self._events_left = _MOST_EVENTS

    def tell(self, ctx: Context, changes: Sequence[Outcome], rest: Sequence[Outcome], complete: bool) -> None:
        """Reports a pass. If it was `complete`, a failure that it did not meet is over."""
        failures = {_key(outcome): outcome for outcome in rest if outcome.state == "failed"}
        subjects = {o.subject for o in (*changes, *rest) if o.reason not in ("Raced", "OutOfTime")}

        def stands(key: _Key) -> bool:
            return key in failures or not (complete or key[0] in subjects or key in self._without_news)

        self.failures = {key: kept for key, kept in self.failures.items() if stands(key)} | failures
        new: list[Outcome] = []
        with suppress(GlowplugError, OutOfTime):  # The log has it, and the next pass tries again.
            record = records.read(ctx, PROBLEMS, self._capability)
            kept = {_key(problem): problem for problem in record.value.entries if stands(_key(problem))}
            new = [o for key, o in failures.items() if key not in kept][: _MOST_PROBLEMS - len(kept)]
            added = [Problem(o.subject, o.reason, o.message[:1000], o.fix) for o in new]
            try:
                records.write(ctx, record, Problems((*kept.values(), *added)))
            except Conflict:
                records.reread(ctx, record)
        self._without_news = set() if ctx.pending else set(failures)
        self._log([*changes, *(outcome for outcome in rest if self._is_unheard(outcome))])
        self._publish(ctx, [*new, *changes])

    def _is_unheard(self, outcome: Outcome) -> bool:
        """Notices are for status; they would say the same on every tick."""
        unheard = outcome.state != "done" and _key(outcome) not in self._logged
        self._logged.add(_key(outcome))
        return unheard

    def _log(self, outcomes: Sequence[Outcome]) -> None:
        for outcome in outcomes:
            is_failure = outcome.state == "failed"
            log(
                ("ERROR" if outcome.after is None else "WARNING") if is_failure else "INFO",
                str(outcome),
                event_id=self._event_id,
                capability=self._capability,
                state=outcome.state,
                subject=outcome.subject,
                reason=outcome.reason,
                **({"fix": outcome.fix} if outcome.fix else {}),
            )
            if is_failure:
                emit(FAILURES.of(capability=self._capability, reason=outcome.reason))

    def _publish(self, ctx: Context, outcomes: Sequence[Outcome]) -> None:
        events = [self._event(ctx, o, o.about) for o in outcomes if o.about][: self._events_left]
        self._events_left -= len(events)

        def create(event: Json) -> None:
            with suppress(GlowplugError, OutOfTime):  # A Conflict means that it has been told already.
                ctx.cluster.create(EVENT, event)

        each(create, events)

    def _event(self, ctx: Context, outcome: Outcome, about: ObjectRef) -> Json:
        now = ctx.clock()
        mark = ownership.fingerprint(f"{about} {about.uid} {outcome.reason} {outcome.message}", 16)
        target = {"apiVersion": about.kind.api_version, "kind": about.kind.name, "name": about.name}
        return ownership.new_object(
            EVENT,
            self._capability,
            about.namespace or "default",
            f"{ownership.dns_label(about.name)}.{mark}",
            more_labels={ownership.INSTANCE: ctx.namespace},
            involvedObject={**target, "namespace": about.namespace, "uid": about.uid},
            type="Warning" if outcome.state == "failed" else "Normal",
            reason=outcome.reason,
            message=(outcome.message or outcome.reason)[:1000],
            source={"component": "glowplug"},
            firstTimestamp=show_time(now),
            lastTimestamp=show_time(now),
            count=1,
        )
