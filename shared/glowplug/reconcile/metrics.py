"""Metrics. They are kept in memory for /metrics, and logged for the clouds' log-based metrics."""

import math
from collections.abc import Iterable, Iterator, Sequence
from threading import Lock
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from glowplug.logs import log

if TYPE_CHECKING:
    import prometheus_client

_Labels = tuple[tuple[str, str], ...]

_MAX_LOGGED_COUNTS = 20


class Metric(Struct, frozen=True, order=True):
    name: str
    type: Literal["counter", "gauge", "summary", "histogram"]
    help: str

    split_by: tuple[str, ...] = ()
    """The labels that the clouds' metrics keep. They charge for each distinct value."""

    known_values: tuple[str, ...] = ()
    """All values of its only label, if they are known beforehand."""

    starts_at_zero: bool = False
    """Prometheus sees no increase in a series that appears with its first value. So `serve` begins with 0."""

    buckets: tuple[float, ...] = ()

    counts_in_batches: bool = False
    """Whether one log line of this counter stands for many. A cloud must then add up values, not lines."""

    def of(self, value: float = 1, /, **labels: str) -> "Sample":
        sorted_labels = tuple(sorted(labels.items()))
        return Sample(self, value, sorted_labels)


class Sample(Struct, frozen=True):
    """Planners return samples as data. They are emitted when the plan is applied."""

    metric: Metric
    value: float
    labels: _Labels


class _Series(Struct, frozen=True, order=True):
    name: str
    labels: _Labels

    upper_bound: float | None = None
    """For a histogram's bucket."""


class _Collector:
    """The current value of every series.

    The library's own metric classes are not used, because functions must not pay for importing it. They
    would also add series such as `_created`.
    """

    def __init__(self) -> None:
        self._lock = Lock()
        self._values: dict[Metric, dict[_Series, float]] = {}

    def add(self, sample: Sample, times: int = 1) -> None:
        metric = sample.metric
        with self._lock:
            values = self._values.setdefault(metric, {})

            def increase(name: str, amount: float, upper_bound: float | None = None) -> None:
                series = _Series(name, sample.labels, upper_bound)
                values[series] = values.get(series, 0) + amount * times

            if metric.type == "gauge":
                values[_Series(metric.name, sample.labels)] = sample.value
            elif metric.type == "counter":
                increase(metric.name, sample.value)
            else:
                increase(f"{metric.name}_sum", sample.value)
                increase(f"{metric.name}_count", 1)
            if metric.type == "histogram":
                for bound in (*metric.buckets, math.inf):
                    increase(f"{metric.name}_bucket", sample.value <= bound, bound)

    def collect(self) -> Iterator["prometheus_client.Metric"]:
        import prometheus_client
        from prometheus_client.utils import floatToGoString

        with self._lock:
            snapshot = {metric: dict(values) for metric, values in self._values.items()}
        for metric in sorted(snapshot):
            # The library adds "_total" to a counter's name by itself.
            family_name = metric.name.removesuffix("_total")
            family = prometheus_client.Metric(family_name, metric.help, metric.type)
            for series, value in sorted(snapshot[metric].items()):
                labels = dict(series.labels)
                if series.upper_bound is not None:
                    labels["le"] = floatToGoString(series.upper_bound)  # type: ignore[no-untyped-call]
                family.add_sample(series.name, labels, value)
            yield family


_collector = _Collector()


def emit(sample: Sample) -> None:
    _collector.add(sample)
    _log(sample)


def count_quietly(sample: Sample) -> None:
    """For what has a log line of its own, which the clouds count."""
    _collector.add(sample)


def emit_counts(samples: Sequence[Sample]) -> None:
    """Emits samples of one counter. If there are many, only their sum is logged."""
    for sample in samples:
        _collector.add(sample)
    if len(samples) > _MAX_LOGGED_COUNTS:
        _log(_sum(samples))
        return
    for sample in samples:
        _log(sample)


def start_at_zero(metrics: Iterable[Metric]) -> None:
    for metric in metrics:
        if not metric.starts_at_zero:
            continue
        if not metric.split_by:
            _collector.add(metric.of(), times=0)
        for value in metric.known_values:
            _collector.add(metric.of(**{metric.split_by[0]: value}), times=0)


def render() -> str:
    """All metrics, in Prometheus's text format. Only `serve` calls this."""
    from prometheus_client import generate_latest

    return generate_latest(_collector).decode()


def _sum(samples: Sequence[Sample]) -> Sample:
    """The sum keeps the labels that all the samples share."""
    shared_labels = set(samples[0].labels)
    for sample in samples:
        shared_labels.intersection_update(sample.labels)
    total = sum(sample.value for sample in samples)
    return Sample(samples[0].metric, total, tuple(sorted(shared_labels)))


def _log(sample: Sample) -> None:
    log(
        "INFO",
        "metric",
        metric=sample.metric.name,
        value=sample.value,
        labels=dict(sample.labels),
    )
