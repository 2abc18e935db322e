from collections.abc import Mapping

import click

from glowplug import logs
from glowplug.admin import local_warm
from glowplug.admin.pause import gated_nodes, pause
from glowplug.capabilities.warm.settings import WarmSettings
from glowplug.cli import screen, terminal
from glowplug.cli.options import as_person, cluster_options, connect
from glowplug.deadline import Deadline
from glowplug.manager import active_config
from glowplug.manager.capabilities import WARM
from glowplug.manager.records import PAUSE, name_of
from glowplug.reconcile.context import Context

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
        f"{state}: no pull or build starts, and Secrets are still renewed. `glowplug resume` ends it."
    )
    with connection.open(deadline) as ctx:
        _open_gates(ctx)


def _open_gates(ctx: Context) -> None:
    """The functions may be what is broken, so the command does this itself if it may."""
    config = active_config.read(ctx)
    settings = config.settings.get(WARM)
    if not isinstance(settings, WarmSettings):
        return
    if not local_warm.is_allowed(ctx, config):
        if settings.gate:
            terminal.show("The gates open when the functions next run. You may not open them yourself.")
        return

    outcomes = local_warm.run(ctx, [local_warm.config_map_written(ctx, name_of(PAUSE))])
    terminal.show(screen.grouped(outcome for outcome in outcomes if outcome.reason == "GateOpened"))
    if not settings.gate:
        return

    taint = settings.gate.taint
    still_gated = gated_nodes(ctx.cluster, taint)
    if still_gated:
        terminal.show(screen.grouped(outcome for outcome in outcomes if outcome.state == "failed"))
        terminal.show(f"The gate is still shut on {screen.some(still_gated)}.")
        terminal.show(f"To open it by hand: kubectl taint node NODE {taint}-")
    else:
        terminal.show("The gates are open.")
