"""The report as one HTML page, with no script and nothing to fetch."""

import jinja2
from markupsafe import Markup

from glowplug.admin.report import sentences
from glowplug.admin.report.build import Report
from glowplug.capabilities.report.records import Totals
from glowplug.capabilities.report.totals import worst
from glowplug.cluster.units import show_seconds

_MOST_ROWS = 10
_WAIT_CLASSES = {
    "up to 2 s": 2,
    "2 to 10 s": 10,
    "10 to 30 s": 30,
    "30 to 60 s": 60,
    "1 to 5 min": 300,
    "longer": float("inf"),
}


def page(report: Report, cluster: str) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(seconds=show_seconds, minute=sentences.show_minute, code=_with_code)
    totals = report.period.totals
    return environment.get_template("page.html").render(
        report=report,
        cluster=cluster,
        sentences=sentences,
        rankings={
            "Images": worst(totals.images, _MOST_ROWS),
            "Workloads": worst(totals.workloads, _MOST_ROWS),
            "Node pools": worst(totals.pools, _MOST_ROWS),
        },
        wait_classes=_wait_classes(totals),
    )


def _wait_classes(totals: Totals) -> dict[str, int]:
    counts = dict.fromkeys(_WAIT_CLASSES, 0)
    for seconds, count in totals.waits.items():
        label = next(label for label, longest in _WAIT_CLASSES.items() if seconds <= longest)
        counts[label] += count
    return counts


def _with_code(text: str) -> Markup:
    """Sets what stands between backticks as code. `Markup` escapes each part."""
    parts = text.split("`")
    code = Markup("<code>{}</code>")
    return Markup().join(code.format(part) if position % 2 else part for position, part in enumerate(parts))
