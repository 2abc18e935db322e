from collections.abc import Mapping

import click

from glowplug.admin.pause import resume
from glowplug.cli.options import as_person, cluster_options, connect
from glowplug.deadline import Deadline

_SECONDS = 60


@click.command("resume")
@cluster_options
def command(environ: Mapping[str, str]) -> None:
    """End a pause."""
    connection = as_person(connect(environ))
    with connection.open(Deadline(_SECONDS)) as ctx:
        was_paused = resume(ctx)
    if was_paused:
        click.echo("Resumed. The functions catch up, by the next tick at the latest.")
    else:
        click.echo("Not paused.")
