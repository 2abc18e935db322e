"""Makes the report from the evidence. This reads nothing."""

from collections.abc import Sequence

from msgspec import Struct, field
from msgspec.structs import replace

from glowplug.admin.report import savings
from glowplug.admin.report.evidence import Evidence
from glowplug.admin.report.savings import Savings
from glowplug.capabilities.report.counting import Counted, visible_since
from glowplug.capabilities.report.history import KEPT_SECONDS, periods_since, with_starts
from glowplug.capabilities.report.records import History, Period, Totals
from glowplug.capabilities.report.totals import Tally, merged
from glowplug.reconcile.starts.classify import Start, classify

_MOST_BARS = 24
_BAR_SECONDS = (60, 300, 600, 1800, 3600, 3 * 3600, 6 * 3600, 86400, 2 * 86400, 7 * 86400, 30 * 86400)


class Bar(Struct, frozen=True):
    """The waiting in one part of the period."""

    start: float
    end: float
    seconds_waited: float


class WithoutEvents(Struct, frozen=True):
    """The containers that started in the period, in pods whose Events have expired."""

    starts: int = 0
    most_seconds_waited: float = 0.0


class Report(Struct, frozen=True):
    asked_since: float

    period: Period
    """What could be seen."""

    is_from_history: bool
    timeline: Sequence[Bar]

    savings: Savings
    """It is about the Events that still exist, since the history has no single starts."""

    savings_since: float
    previous: Period | None = None
    without_events: WithoutEvents = WithoutEvents()
    gaps: Sequence[str] = field(default_factory=list)


def build(evidence: Evidence, since: float, own_namespace: str) -> Report:
    pods = {uid: reading.pod for uid, reading in evidence.pods.items()}
    all_starts = classify(evidence.events, pods, own_namespace)
    first_look = min(evidence.watched_since, evidence.now)
    # Events have whole seconds.
    events_since = max(int(since), int(visible_since(evidence.events, first_look)))
    starts = Counted(events_since).take_new(all_starts)

    pools = {name: reading.pool for name, reading in evidence.nodes.items()}
    tally = Tally(pools, warmed={})
    # These are not in the period, but what Glowplug pulled before it may save time in it.
    tally.total(start for start in all_starts if start.event.at < events_since)
    period = Period(events_since, int(evidence.now), tally.total(starts))
    waits = [(start.event.at, start.waited) for start in starts if start.is_cold and not start.is_ours]

    report = Report(
        asked_since=since,
        period=period,
        is_from_history=False,
        timeline=_timeline(period, waits, shortest=0),
        savings=savings.estimate(evidence, all_starts, starts),
        savings_since=events_since,
        gaps=evidence.gaps,
    )
    history = _brought_up_to_date(evidence, all_starts, pools)
    if history and int(since) < events_since and history.began < events_since:
        report = _from_history(report, history, evidence.now)
    return replace(
        report,
        previous=_previous(history, report.period) if history else None,
        without_events=_without_events(evidence, since, report.period.start),
    )


def _brought_up_to_date(evidence: Evidence, starts: Sequence[Start], pools: dict[str, str]) -> History | None:
    """The history as the next tick will store it."""
    if not evidence.history.began:
        return None
    new_starts = Counted.in_history(evidence.history, evidence.events, evidence.now).take_new(starts)
    history, _ = with_starts(evidence.history, new_starts, pools, evidence.now)
    return replace(history, began=max(history.began, evidence.now - KEPT_SECONDS))


def _from_history(report: Report, history: History, now: float) -> Report:
    parts = periods_since(history, report.asked_since)
    # An hour or a day counts as a whole.
    start = max(min([report.asked_since, *(part.start for part in parts)]), history.began)
    period = Period(int(start), int(now), merged(part.totals for part in parts))
    waits = [(part.start, part.totals.seconds_waited) for part in parts]
    longest_part = max((part.end - part.start for part in parts), default=0)
    return replace(
        report, period=period, is_from_history=True, timeline=_timeline(period, waits, longest_part)
    )


def _previous(history: History, period: Period) -> Period | None:
    """The period of about the same length before this one, if the history reaches back so far."""
    since = period.start - (period.end - period.start)
    parts = [part for part in periods_since(history, since) if part.end <= period.start]
    if since < history.began or not parts:
        return None
    if period.end - period.start < max(part.end - part.start for part in parts):
        return None  # Ten minutes cannot be compared with a whole hour.
    totals: Totals = merged(part.totals for part in parts)
    return Period(min(since, parts[0].start), parts[-1].end, totals)


def _without_events(evidence: Evidence, since: float, until: float) -> WithoutEvents:
    with_events = {event.pod_uid for event in evidence.events}
    starts = 0
    seconds = 0.0
    for uid, reading in evidence.pods.items():
        is_in_gap = since <= reading.scheduled < until
        if is_in_gap and uid not in with_events and not reading.pod.is_ours:
            starts += reading.containers_started
            seconds += reading.seconds_to_start
    return WithoutEvents(starts, seconds)


def _timeline(period: Period, waits: Sequence[tuple[float, float]], shortest: float) -> list[Bar]:
    """`waits` are pairs of a time and the seconds waited then."""
    least = max((period.end - period.start) / _MOST_BARS, shortest)
    length = next((seconds for seconds in _BAR_SECONDS if seconds >= least), least)
    first = period.start // length * length
    seconds = [0.0] * int((period.end - first) // length + 1)
    for at, waited in waits:
        position = min(max(int((at - first) // length), 0), len(seconds) - 1)
        seconds[position] += waited
    return [Bar(first + n * length, first + (n + 1) * length, waited) for n, waited in enumerate(seconds)]
