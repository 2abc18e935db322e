"""Adds up container starts."""

import math
from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from glowplug.capabilities.report.records import Subtotal, Totals
from glowplug.reconcile.ownership import fingerprint
from glowplug.reconcile.starts.classify import Start
from glowplug.reconcile.starts.pods import workload_of
from glowplug.registry.reference import full_name

_UNKNOWN_POOL = "(unknown)"


class Tally:
    """It must be given the starts in their order, since a pull of ours saves time only for a later start."""

    def __init__(self, pools: Mapping[str, str], warmed: Mapping[str, float]) -> None:
        """`pools` is by node, and `warmed` is as in History."""
        self._pools = pools
        self._spellings: dict[str, str] = {}
        self.warmed = dict(warmed)

    def total(self, starts: Iterable[Start]) -> Totals:
        totals = Totals()
        for start in starts:
            if start.is_ours:
                self._add_ours(totals, start)
            else:
                self._add(totals, start)
        return totals

    def _add_ours(self, totals: Totals, start: Start) -> None:
        totals.bytes_warmed += start.downloaded
        if start.is_cold:
            self.warmed[_node_and_image(start)] = round(start.event.seconds, 1)

    def _add(self, totals: Totals, start: Start) -> None:
        totals.starts += start.count
        totals.restarts += start.restarts
        totals.estimated_starts += start.is_estimate
        # Only the first pod to use an image on a node would have waited for it.
        saved = self.warmed.pop(_node_and_image(start), 0.0) if self.warmed else 0.0
        if not start.is_cold:
            totals.seconds_saved += saved
            return

        event = start.event
        totals.cold_starts += 1
        totals.seconds_waited += start.waited
        totals.bytes_pulled += start.downloaded
        rounded = float(f"{start.waited:.2g}")
        totals.waits[rounded] = totals.waits.get(rounded, 0) + 1

        image = self._spellings.setdefault(full_name(event.image), event.image)
        _add_to(totals.images, image, 1, start.waited)
        _add_to(totals.workloads, workload_of(event, start.pod), 1, start.waited)
        _add_to(totals.pools, self._pools.get(event.node, _UNKNOWN_POOL), 1, start.waited)


def merged(parts: Iterable[Totals]) -> Totals:
    whole = Totals()
    for part in parts:
        whole.starts += part.starts
        whole.restarts += part.restarts
        whole.cold_starts += part.cold_starts
        whole.estimated_starts += part.estimated_starts
        whole.seconds_waited += part.seconds_waited
        whole.seconds_saved += part.seconds_saved
        whole.bytes_pulled += part.bytes_pulled
        whole.bytes_warmed += part.bytes_warmed
        for seconds, count in part.waits.items():
            whole.waits[seconds] = whole.waits.get(seconds, 0) + count
        _add_all(whole.images, part.images)
        _add_all(whole.workloads, part.workloads)
        _add_all(whole.pools, part.pools)
    return whole


def worst(subtotals: Mapping[str, Subtotal], most: int | None = None) -> dict[str, Subtotal]:
    """Worst first."""
    names = sorted(subtotals, key=lambda name: (-subtotals[name].seconds_waited, name))
    return {name: replace(subtotals[name]) for name in names[:most]}


def percentile(totals: Totals, fraction: float) -> float:
    """The wait that this fraction of the cold starts did not exceed."""
    rank = math.ceil(fraction * totals.cold_starts)
    for seconds in sorted(totals.waits):
        rank -= totals.waits[seconds]
        if rank <= 0:
            return seconds
    return 0.0


def warm_percentage(totals: Totals) -> str:
    """It is rounded down, so that 100% means all."""
    tenths = 1000 * (totals.starts - totals.cold_starts) // max(totals.starts, 1)
    return f"{tenths / 10:g}%"


def _node_and_image(start: Start) -> str:
    return fingerprint(f"{start.event.node} {full_name(start.event.image)}")


def _add_all(subtotals: dict[str, Subtotal], more: Mapping[str, Subtotal]) -> None:
    for name, subtotal in more.items():
        _add_to(subtotals, name, subtotal.cold_starts, subtotal.seconds_waited)


def _add_to(subtotals: dict[str, Subtotal], name: str, cold_starts: int, seconds: float) -> None:
    subtotal = subtotals.setdefault(name, Subtotal())
    subtotal.cold_starts += cold_starts
    subtotal.seconds_waited += seconds
