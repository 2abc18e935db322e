"""Makes sure that each container start is counted once, however often its Event is read or repeated."""

import math
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from glowplug.capabilities.report.records import History
from glowplug.reconcile.ownership import fingerprint
from glowplug.reconcile.starts.classify import Start
from glowplug.reconcile.starts.events import USUAL_LIFETIME_SECONDS, PulledEvent

# Beside all else in the record, so many fingerprints fit a ConfigMap.
MOST_REMEMBERED = 50_000


class Counted:
    """Knows how many of each Event's starts are not to be counted again."""

    def __init__(self, until: float) -> None:
        """All starts before `until` are left out."""
        self._until = until
        self._by_fingerprint: dict[str, int] = {}
        self._by_key: dict[str, int] = {}
        self._continues_history = False

    @staticmethod
    def in_history(history: History, events: Iterable[PulledEvent], now: float) -> "Counted":
        counted = Counted(history.counted_until or visible_since(events, now))
        counted._continues_history = bool(history.counted_until)
        for entry in history.counted.split():
            key, _, count = entry.partition(":")
            counted._by_fingerprint[key] = int(count) if count.isdecimal() else 1
        return counted

    def starts_of(self, event: PulledEvent) -> int:
        """How many of the Event's starts are not new."""
        if event.at < self._until:
            return event.count
        if remembered := self._remembered(event):
            return remembered
        if event.first_at >= self._until:
            return 0
        return self._starts_before_cut(event)

    def _remembered(self, event: PulledEvent) -> int:
        if event.key in self._by_key:
            return self._by_key[event.key]
        return self._by_fingerprint.get(fingerprint(event.key), 0) if self._by_fingerprint else 0

    def _starts_before_cut(self, event: PulledEvent) -> int:
        """For an Event that began before `until`, and has repeated since."""
        if self._continues_history:
            return event.count - 1  # The history has forgotten it, and only its last start is surely new.
        # Only the first and the last time are known, so the others are taken to be evenly spread.
        earlier_part = (self._until - event.first_at) / (event.at - event.first_at)
        return math.ceil(earlier_part * (event.count - 1))

    def take_new(self, starts: Iterable[Start]) -> list[Start]:
        """`starts` may have several versions of one Event, oldest first."""
        new = []
        for start in starts:
            event = start.event
            counted = self.starts_of(event)
            self._by_key[event.key] = max(counted, event.count)
            if counted == 0:
                new.append(start)
            elif counted < event.count:
                new.append(_without_first(start, counted))
        return new


def visible_since(events: Iterable[PulledEvent], now: float) -> float:
    """The Events of all starts since this time still exist. Some clusters keep them longer than usual."""
    oldest = min((event.at for event in events), default=now)
    return min(oldest, now - USUAL_LIFETIME_SECONDS)


def with_all_counted(history: History, events: Sequence[PulledEvent], now: float) -> History:
    """`events` are all that exist. Those that have expired are forgotten."""
    visible = visible_since(events, now)
    until = max(history.counted_until, visible)
    newest_first = sorted(events, key=lambda event: event.at, reverse=True)
    if len(newest_first) > MOST_REMEMBERED:
        # Events with a wrong date in the future must not make us skip what happens until then.
        until = max(until, min(newest_first[MOST_REMEMBERED].at + 1, now))

    entries = []
    for event in newest_first[:MOST_REMEMBERED]:
        key = fingerprint(event.key)
        entries.append(key if event.count == 1 else f"{key}:{event.count}")
    counted = " ".join(sorted(entries))
    return replace(history, began=history.began or visible, counted=counted, counted_until=until)


def _without_first(start: Start, counted: int) -> Start:
    count = start.event.count - counted
    if start.event.is_combined:
        return replace(start, count=count)
    # A repeated message describes the first start, which has been counted.
    return Start(start.event, start.pod, start.is_ours, count)
