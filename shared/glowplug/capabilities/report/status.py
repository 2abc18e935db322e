"""The one line that `report` adds to status."""

from glowplug.capabilities.report.history import DAY, periods_since
from glowplug.capabilities.report.snapshot import Snapshot
from glowplug.capabilities.report.totals import merged, warm_percentage
from glowplug.cluster.units import show_seconds


def summary(snapshot: Snapshot) -> str:
    periods = periods_since(snapshot.history.value, snapshot.now - DAY)
    totals = merged(period.totals for period in periods)
    if not totals.starts:
        return "no container start has been counted in the last day"
    share = f"{warm_percentage(totals)} of {totals.starts:,} starts were warm in the last day"
    return f"{share}, and warming saved about {show_seconds(totals.seconds_saved)}"
