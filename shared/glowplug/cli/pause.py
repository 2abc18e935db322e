from collections.abc import Mapping

import click

from glowplug import logs
from glowplug.admin import deputy
from glowplug.admin.pause import pause
from glowplug.cli import screen, terminal
from glowplug.cli.options import as_person, cluster_options, connect
from glowplug.deadline import Deadline
from glowplug.manager import active_config as orders
from glowplug.manager.records import PAUSE, name_of

_SECONDS = 60


@click.command("pause")
@click.option("--reason", default="", help="Why; `glowplug status` shows it.")
@cluster_options
def command(environ: Mapping[str, str], reason: str) -> None:
    """Stop pulls and builds, and open the gates.

    Pull Secrets go on being renewed. It lasts until `glowplug resume`, whatever is applied meanwhile.
    """
    logs.silence()
    connection, deadline = connect(environ), Deadline(_SECONDS)
    with as_person(connection).open(deadline) as ctx:
        is_new = pause(ctx, screen.one_line(reason))
    terminal.show(
        f"{'Paused' if is_new else 'Already paused'}: no pull or build starts, gates open, and Secrets are "
        "still renewed. `glowplug resume` ends it."
    )
    # The functions may be what is broken, so the gates do not wait for them.
    with connection.open(deadline) as ctx:
        if run := deputy.deputize(connection, ctx, orders.read(ctx), deputy.written(ctx, name_of(PAUSE))):
            terminal.show(screen.grouped(o for o in deputy.settle(run) if o.reason == "GateOpened"))
