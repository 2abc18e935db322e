"""The report as `--json` prints it."""

from collections.abc import Mapping

from glowplug.admin.report.build import Report
from glowplug.admin.report.sentences import notes
from glowplug.capabilities.report.records import Period, Subtotal
from glowplug.capabilities.report.totals import percentile, worst
from glowplug.cluster.kinds import Json
from glowplug.cluster.units import show_time


def as_json(report: Report) -> Json:
    totals = report.period.totals
    savings = report.savings
    return {
        "source": "history" if report.is_from_history else "events",
        **_figures(report.period),
        "images": _worst_first("image", totals.images),
        "workloads": _worst_first("workload", totals.workloads),
        "nodePools": _worst_first("nodePool", totals.pools),
        "estimate": {
            "from": show_time(report.savings_since),
            "secondsAutoWouldSave": round(savings.avoidable, 3),
            "secondsForNewImages": round(savings.unforeseen, 3),
            "secondsForNewNodes": round(savings.at_scale_up, 3),
            "bytesAutoWouldPull": savings.cost,
        },
        "withoutEvents": {
            "starts": report.without_events.starts,
            "mostSecondsWaited": report.without_events.most_seconds_waited,
        },
        "previous": _figures(report.previous) if report.previous else None,
        "notes": list(notes(report)),
    }


def _figures(period: Period) -> Json:
    totals = period.totals
    return {
        "from": show_time(period.start),
        "to": show_time(period.end),
        "starts": totals.starts,
        "restarts": totals.restarts,
        "coldStarts": totals.cold_starts,
        "estimatedStarts": totals.estimated_starts,
        "secondsWaited": round(totals.seconds_waited, 3),
        "medianSeconds": percentile(totals, 0.5),
        "p95Seconds": percentile(totals, 0.95),
        "secondsSaved": round(totals.seconds_saved, 3),
        "bytesPulledByPods": totals.bytes_pulled,
        "bytesPulledByGlowplug": totals.bytes_warmed,
    }


def _worst_first(key: str, subtotals: Mapping[str, Subtotal]) -> list[Json]:
    entries = []
    for name, subtotal in worst(subtotals).items():
        seconds = round(subtotal.seconds_waited, 3)
        entries.append({key: name, "secondsWaited": seconds, "coldStarts": subtotal.cold_starts})
    return entries
