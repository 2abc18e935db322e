"""`glowplug explain`."""

from typing import BinaryIO

import click

from glowplug.events.decoding import MAX_BYTES, UnknownEvent
from glowplug.events.envelopes import PUBSUB
from glowplug.events.reading import read


@click.command("explain")
@click.argument("file", type=click.File("rb"))
def command(file: BinaryIO) -> None:
    """Show what Glowplug makes of an event, offline.

    FILE holds the event's body; - is standard input. Prints one line a hint, or `handshake`, or `ignore`
    for a known event that announces nothing.
    """
    reading = read(file.read(MAX_BYTES + 1))
    lines, faults = [str(found) for found in (*reading.triggers, reading.handshake) if found], reading.faults
    if (
        not lines
        and faults
        and PUBSUB.name in reading.formats
        and all(type(f) is UnknownEvent for f in faults)
    ):
        click.echo("Only `tick` acts on this: a Pub/Sub message with data of its sender's own.", err=True)
        lines, faults = ["tick"], []
    if faults and not lines:
        raise click.ClickException("\n".join(dict.fromkeys(map(str, faults))))
    for fault in faults:
        click.echo(f"Skipped a record: {fault}", err=True)
    click.echo("\n".join(lines) or "ignore")
