"""`glowplug report`."""

import json
import math
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import closing
from pathlib import Path

import click

from glowplug.admin.report import sentences
from glowplug.admin.report.as_json import as_json
from glowplug.admin.report.build import Report, build
from glowplug.admin.report.evidence import Reader
from glowplug.admin.report.page import page
from glowplug.capabilities.report.records import Subtotal
from glowplug.capabilities.report.totals import worst
from glowplug.cli import screen, terminal
from glowplug.cli.options import Duration, cluster_options, connect
from glowplug.cluster.units import show_seconds
from glowplug.deadline import Deadline

_DEFAULT_SECONDS = 24 * 3600
_READ_SECONDS = 900
_MOST_ROWS = 5
_SECONDS_BETWEEN_LINES = 2.0
_SECONDS_BETWEEN_LINES_WHILE_WATCHING = 60.0


@click.command("report")
@click.option(
    "--since", type=Duration(), help="How far to look back. Default: 24h, or not at all with --for."
)
@click.option("--for", "watch_for", type=Duration(), help="Watch for this long first, since Events expire.")
@click.option("--json", "wants_json", is_flag=True, help="Print it all, as JSON.")
@click.option(
    "--html", type=click.Path(dir_okay=False, path_type=Path), help="Also write a page with charts."
)
@cluster_options
def command(
    environ: Mapping[str, str],
    since: float | None,
    watch_for: float | None,
    wants_json: bool,
    html: Path | None,
) -> None:
    """Show how long pods waited for images.

    It only reads, and Glowplug need not be installed.
    """
    if html and not html.parent.is_dir():
        raise click.BadParameter(f"there is no folder {str(html.parent)!r}", param_hint="--html")
    connection = connect(environ)
    progress = _Progress(_SECONDS_BETWEEN_LINES_WHILE_WATCHING if watch_for else _SECONDS_BETWEEN_LINES)
    began = time.monotonic()
    with connection.open(Deadline(_READ_SECONDS + (watch_for or 0))) as ctx, closing(progress):
        reader = Reader(ctx, progress.show)
        evidence = reader.watch(watch_for) if watch_for else reader.read()

    if watch_for:
        # Our clock is only known to agree with the cluster's once that has answered.
        start = connection.clock() - (time.monotonic() - began) - (since or 0)
    else:
        start = evidence.now - (since or _DEFAULT_SECONDS)
    report = build(evidence, start, connection.namespace)

    # An hour of watching must not be lost to a full disk, or to a pipe that has closed.
    try:
        if html:
            html.write_text(page(report, connection.transport.endpoint.server), encoding="utf-8")
    finally:
        terminal.show(json.dumps(as_json(report), indent=2) if wants_json else _lines(report))


class _Progress:
    """On standard error. A terminal gets one line that changes, and a log gets a line now and then."""

    def __init__(self, seconds_between_lines: float) -> None:
        self._seconds_between_lines = seconds_between_lines
        self._last_line = -math.inf

    def close(self) -> None:
        if sys.stderr.isatty():
            self.show("")

    def show(self, text: str) -> None:
        if sys.stderr.isatty():
            click.echo(f"\r{text:70}\r", err=True, nl=False)
        elif time.monotonic() - self._last_line >= self._seconds_between_lines:
            self._last_line = time.monotonic()
            terminal.warn(text)


def _lines(report: Report) -> Iterator[terminal.Line]:
    totals = report.period.totals
    yield terminal.styled(sentences.headline(totals), "bold")
    yield sentences.span(report.period)
    if totals.starts or report.previous:
        yield ""
        yield from _figures(report)
    yield from _savings(report)
    yield from _ranking("Images", totals.images, totals.seconds_waited)
    yield from _ranking("Workloads", totals.workloads, totals.seconds_waited)
    yield from _ranking("Node pools", totals.pools, totals.seconds_waited)
    if notes := list(sentences.notes(report)):
        yield ""
        yield from (terminal.styled(screen.one_line(note), "dim") for note in notes)


def _figures(report: Report) -> Iterator[str]:
    now = sentences.figures(report.period.totals)
    before = sentences.figures(report.previous.totals) if report.previous else {}
    if report.previous:
        yield f"  {'':20}{'now':>10}{'before':>10}  ({sentences.span(report.previous)})"
    for label in sentences.shown_labels(report):
        yield f"  {label:20}{now[label]:>10}{before.get(label, ''):>10}".rstrip()


def _savings(report: Report) -> Iterator[terminal.Line]:
    causes = sentences.causes(report)
    if not causes:
        return
    yield ""
    yield terminal.styled(sentences.savings_title(report), "bold")
    for cause, seconds in causes.items():
        yield _row(seconds, sum(causes.values()), cause)
    yield f"  {sentences.cost(report)}"


def _ranking(title: str, subtotals: Mapping[str, Subtotal], all_seconds: float) -> Iterator[terminal.Line]:
    if not subtotals:
        return
    yield ""
    yield terminal.styled(f"{title} with the most waiting", "bold")
    for name, subtotal in worst(subtotals, _MOST_ROWS).items():
        yield _row(
            subtotal.seconds_waited, all_seconds, f"{screen.one_line(name)}  ({subtotal.cold_starts:,} cold)"
        )
    if len(subtotals) > _MOST_ROWS:
        yield terminal.styled(f"  and {len(subtotals) - _MOST_ROWS:,} more; --json lists all", "dim")


def _row(seconds: float, all_seconds: float, text: str) -> str:
    return f"  {show_seconds(seconds):>9} {seconds / (all_seconds or 1):5.0%}  {text}"
