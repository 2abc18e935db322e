"""What the report says in words. The terminal, the page and the JSON's notes all use these."""

from collections.abc import Iterator
from datetime import UTC, datetime

from glowplug.admin.report.build import Report
from glowplug.capabilities.report.history import MOST_IMAGES, MOST_WORKLOADS_OR_POOLS
from glowplug.capabilities.report.records import Period, Totals
from glowplug.capabilities.report.totals import percentile, warm_percentage
from glowplug.cluster.units import show_bytes, show_seconds

_ROUNDING_SECONDS = 60


def show_minute(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%d %H:%M")


def span(period: Period) -> str:
    return f"{show_minute(period.start)} to {show_minute(period.end)} UTC"


def headline(totals: Totals) -> str:
    if not totals.starts:
        return "No container started."
    if not totals.cold_starts:
        return f"No pod waited for an image. Container starts: {totals.starts:,}, all warm."
    waited = show_seconds(totals.seconds_waited)
    return (
        f"Pods waited {waited} for images, in {totals.cold_starts:,} of {totals.starts:,} container starts."
    )


def figures(totals: Totals) -> dict[str, str]:
    """By their labels."""
    return {
        "Container starts": f"{totals.starts:,}",
        "Cold starts": f"{totals.cold_starts:,}",
        "Warm starts": warm_percentage(totals) if totals.starts else "-",
        "Total wait": show_seconds(totals.seconds_waited),
        "Median wait": show_seconds(percentile(totals, 0.5)) if totals.cold_starts else "-",
        "95th percentile": show_seconds(percentile(totals, 0.95)) if totals.cold_starts else "-",
        "Pulled by pods": show_bytes(totals.bytes_pulled),
        "Pulled by Glowplug": show_bytes(totals.bytes_warmed),
        "Saved by Glowplug": show_seconds(totals.seconds_saved),
    }


def shown_labels(report: Report) -> list[str]:
    """Before Glowplug has done anything, its own figures would only be noise."""
    periods = [period for period in (report.period, report.previous) if period]
    has_warmed = any(period.totals.bytes_warmed or period.totals.seconds_saved for period in periods)
    return [label for label in figures(Totals()) if has_warmed or "Glowplug" not in label]


def savings_title(report: Report) -> str:
    if report.is_from_history:
        return f"What could have been saved since {show_minute(report.savings_since)} (an estimate)"
    return "What could have been saved (an estimate)"


def causes(report: Report) -> dict[str, float]:
    """The seconds of waiting, by what could have been done about them. Empty if there was none."""
    savings = report.savings
    seconds = {
        "`auto` would have saved this": savings.avoidable,
        "The image was new to the cluster; `glowplug warm` in a pipeline saves this": savings.unforeseen,
        "The pod needed a new node; nothing could have saved this": savings.at_scale_up,
    }
    return seconds if any(seconds.values()) else {}


def cost(report: Report) -> str:
    savings = report.savings
    if savings.cost is None:
        return "The cost in bytes is not known."
    text = f"`auto` would pull about {show_bytes(savings.cost)} to begin with"
    if savings.unmeasured_images:
        text += f", plus the images whose size is not known ({savings.unmeasured_images:,})"
    return f"{text}. `glowplug sync --dry-run` gives the exact amount."


def notes(report: Report) -> Iterator[str]:
    """All that limits how far the figures can be trusted."""
    totals = report.period.totals
    is_cut_short = report.period.start > report.asked_since + _ROUNDING_SECONDS
    if is_cut_short and report.is_from_history:
        yield "The history reaches no further back."
    elif is_cut_short:
        yield "Earlier Events have expired. `--for` watches for longer, and `report: {}` keeps 30 days."
    if report.without_events.starts:
        earlier = report.without_events
        yield (
            f"Earlier container starts, in pods that still exist: {earlier.starts:,}. They are not counted. "
            "By an estimate from the pods' status, they waited at most "
            f"{show_seconds(earlier.most_seconds_waited)}."
        )
    if totals.estimated_starts:
        yield (
            f"For {totals.estimated_starts:,} of the starts, cold or warm is an estimate from the time "
            "that the pull took, because the pod is gone or has `imagePullPolicy: Always`."
        )
    if totals.restarts:
        yield f"Restarts of a container count as warm starts. There were {totals.restarts:,} or more."
    if report.is_from_history and totals.cold_starts:
        yield (
            f"The history keeps the worst {MOST_IMAGES} images and {MOST_WORKLOADS_OR_POOLS} workloads "
            "and pools of each hour or day, so their waits may be understated."
        )
    yield from report.gaps
