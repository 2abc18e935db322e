"""Adds the new starts to the history. Their metrics are emitted only once that has been saved."""

from collections.abc import Sequence

from glowplug.capabilities.report import metrics
from glowplug.capabilities.report.counting import with_all_counted
from glowplug.capabilities.report.history import with_starts
from glowplug.capabilities.report.records import NAME, Totals
from glowplug.capabilities.report.snapshot import Snapshot
from glowplug.reconcile.metrics import Sample
from glowplug.reconcile.plan import Plan, Step
from glowplug.reconcile.starts.classify import Start


def plan(snapshot: Snapshot) -> Plan:
    if not snapshot.new_starts:
        return Plan()
    history = with_all_counted(snapshot.history.value, snapshot.events, snapshot.now)
    history, added = with_starts(history, snapshot.new_starts, snapshot.pools, snapshot.now)
    samples = _samples(added, snapshot.new_starts)
    return Plan([Step(NAME, "Recorded", snapshot.history.save(history), samples=samples)])


def _samples(added: Totals, starts: Sequence[Start]) -> list[Sample]:
    counts = [
        metrics.STARTS.of(added.starts - added.cold_starts, start="warm"),
        metrics.STARTS.of(added.cold_starts, start="cold"),
        metrics.PULLED_BYTES.of(added.bytes_pulled, by="pods"),
        metrics.PULLED_BYTES.of(added.bytes_warmed, by="glowplug"),
        metrics.SAVED_SECONDS.of(round(added.seconds_saved, 1)),
    ]
    waits = [metrics.IMAGE_WAIT.of(start.waited) for start in starts if start.is_cold and not start.is_ours]
    return [sample for sample in counts if sample.value] + waits
