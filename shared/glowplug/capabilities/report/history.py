"""Sorts new starts into hours and days, and keeps the record within its size."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby

from msgspec.structs import replace

from glowplug.capabilities.report.records import History, Period, Subtotal, Totals
from glowplug.capabilities.report.totals import Tally, merged, worst
from glowplug.reconcile.starts.classify import Start

HOUR = 3600
DAY = 24 * HOUR
KEPT_SECONDS = 30 * DAY

MOST_IMAGES = 20
MOST_WORKLOADS_OR_POOLS = 10
_MOST_WARMED = 10_000
_LONGEST_NAME = 200

# So "the last 24 hours" and the 24 before them are exact to the hour.
_KEPT_BY_HOUR_SECONDS = 2 * DAY


def with_starts(
    history: History, starts: Sequence[Start], pools: Mapping[str, str], now: float
) -> tuple[History, Totals]:
    """Also returns what has been added. `starts` are oldest first."""
    tally = Tally(pools, history.warmed)
    added = []
    # A node's clock may be ahead.
    for hour, its_starts in groupby(starts, key=lambda start: _round_down(min(start.event.at, now), HOUR)):
        added.append(Period(hour, hour + HOUR, tally.total(its_starts)))

    newest_warmed = list(tally.warmed.items())[-_MOST_WARMED:]
    periods = _compacted([*history.periods, *added], now)
    updated = replace(history, periods=periods, warmed=dict(newest_warmed))
    return updated, merged(period.totals for period in added)


def periods_since(history: History, since: float) -> list[Period]:
    """The first of them may begin before `since`."""
    return [period for period in history.periods if period.end > since]


def _compacted(periods: Iterable[Period], now: float) -> tuple[Period, ...]:
    by_hour_since = _round_down(now - _KEPT_BY_HOUR_SECONDS, DAY)
    parts = defaultdict(list)
    for period in periods:
        if period.end <= now - KEPT_SECONDS:
            continue
        if period.start < by_hour_since:
            day = _round_down(period.start, DAY)
            parts[day, day + DAY].append(period.totals)
        else:
            parts[period.start, period.end].append(period.totals)
    return tuple(Period(start, end, _trimmed(merged(parts[start, end]))) for start, end in sorted(parts))


def _trimmed(totals: Totals) -> Totals:
    return replace(
        totals,
        seconds_waited=round(totals.seconds_waited, 3),
        seconds_saved=round(totals.seconds_saved, 3),
        images=_worst_few(totals.images, MOST_IMAGES),
        workloads=_worst_few(totals.workloads, MOST_WORKLOADS_OR_POOLS),
        pools=_worst_few(totals.pools, MOST_WORKLOADS_OR_POOLS),
    )


def _worst_few(subtotals: Mapping[str, Subtotal], most: int) -> dict[str, Subtotal]:
    few: dict[str, Subtotal] = {}
    for name, subtotal in worst(subtotals, most).items():
        few.setdefault(
            name[:_LONGEST_NAME], replace(subtotal, seconds_waited=round(subtotal.seconds_waited, 3))
        )
    return few


def _round_down(at: float, seconds: int) -> int:
    return int(at // seconds * seconds)
