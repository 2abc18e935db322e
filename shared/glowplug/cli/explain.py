"""`glowplug explain`."""

from typing import BinaryIO

import click

from glowplug.cli import terminal
from glowplug.events.decoding import MAX_BYTES, UnknownEvent
from glowplug.events.envelopes import PUBSUB
from glowplug.events.reading import Reading, read


@click.command("explain")
@click.argument("file", type=click.File("rb"))
def command(file: BinaryIO) -> None:
    """Show what Glowplug makes of an event, offline.

    FILE holds the event's body; - is standard input. Prints one line a trigger, or `handshake`, or `ignore`
    for a known event that announces nothing.
    """
    reading = read(file.read(MAX_BYTES + 1))
    found = [str(trigger) for trigger in reading.triggers]
    if reading.handshake:
        found.append(str(reading.handshake))

    if found:
        for fault in reading.faults:
            terminal.warn(f"Skipped a record: {fault}")
        terminal.show(found)
    elif not reading.faults:
        terminal.show("ignore")
    elif _is_unknown_pubsub_message(reading):
        terminal.warn("Only `tick` acts on this: a Pub/Sub message with data of its sender's own.")
        terminal.show("tick")
    else:
        messages = dict.fromkeys(str(fault) for fault in reading.faults)
        raise click.ClickException("\n".join(messages))


def _is_unknown_pubsub_message(reading: Reading) -> bool:
    """Cloud Scheduler sends such messages."""
    only_unknown = all(type(fault) is UnknownEvent for fault in reading.faults)
    return only_unknown and PUBSUB.name in reading.formats
