import json
import shutil
import time
from collections.abc import Iterator, Mapping

import click

from glowplug.admin.status import Status, read, status
from glowplug.cli import screen, terminal
from glowplug.cli.options import cluster_options, connect
from glowplug.deadline import Deadline
from glowplug.errors import Unavailable
from glowplug.manager.connection import Connection

_SECONDS = 120
_REFRESH_SECONDS = 1.0
_PIPE = (160, 60)  # The columns and lines to fill where there is no terminal.


@click.command("status")
@click.option("--node", default="", metavar="NAME", help="Show the images of this node alone.")
@click.option("-w", "--watch", is_flag=True, help="Keep it current, until Ctrl-C.")
@click.option("--json", "as_json", is_flag=True, help="Print it all, as JSON.")
@cluster_options
def command(environ: Mapping[str, str], node: str, watch: bool, as_json: bool) -> None:
    """Show what is ready, what is not, and why."""
    connection, node = connect(environ), node.removeprefix("node/")
    if watch:
        _watch(connection, node, as_json)
    else:
        found = status(connection, Deadline(_SECONDS), node)
        terminal.show(json.dumps(found.to_json(), indent=2) if as_json else _lines(found))


def _watch(connection: Connection, node: str, as_json: bool) -> None:
    """A terminal is redrawn. A pipe gets each new state once."""
    if terminal.is_interactive() and not as_json:
        with terminal.live(whole_screen=True) as redraw:
            for found in _following(connection, node):
                redraw(_lines(found))
        return
    before = None
    for found in _following(connection, node):
        if (state := found.to_json()) != before:
            terminal.show(json.dumps(state) if as_json else [*_lines(found), ""])
            before = state


def _following(connection: Connection, node: str) -> Iterator[Status]:
    """Lists once, and is then fed by watches. Once it has started, it outlasts an outage."""
    with connection.open(Deadline()) as ctx:
        yield read(connection, ctx, node)
        while True:
            ctx.informers.wait(0)
            time.sleep(_REFRESH_SECONDS)
            try:
                yield read(connection, ctx, node)
            except Unavailable as error:
                terminal.warn(f"{error}; trying again")


def _lines(found: Status) -> list[terminal.Line]:
    return screen.overview(found, *shutil.get_terminal_size(_PIPE))
