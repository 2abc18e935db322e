from collections.abc import Mapping

import click

from glowplug import logs
from glowplug.admin import local_warm
from glowplug.admin.pause import pause
from glowplug.cli import screen, terminal
from glowplug.cli.options import as_person, cluster_options, connect
from glowplug.deadline import Deadline
from glowplug.manager import active_config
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
    connection = connect(environ)
    deadline = Deadline(_SECONDS)
    with as_person(connection).open(deadline) as ctx:
        is_new = pause(ctx, screen.one_line(reason))
    state = "Paused" if is_new else "Already paused"
    terminal.show(
        f"{state}: no pull or build starts, gates open, and Secrets are still renewed. "
        "`glowplug resume` ends it."
    )

    # The functions may be what is broken, so the gates do not wait for them.
    with connection.open(deadline) as ctx:
        if not local_warm.is_allowed(ctx, active_config.read(ctx)):
            return
        outcomes = local_warm.run(ctx, [local_warm.config_map_written(ctx, name_of(PAUSE))])
    opened = [outcome for outcome in outcomes if outcome.reason == "GateOpened"]
    terminal.show(screen.grouped(opened))
