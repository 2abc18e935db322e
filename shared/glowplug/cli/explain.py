"""`glowplug explain`."""

from typing import BinaryIO

import click

from glowplug.cli import terminal
from glowplug.events.decoding import MAX_BYTES, UnknownEvent
from glowplug.events.envelopes import PUBSUB
from glowplug.events.parser import ParsedEvent, parse_event


@click.command("explain")
@click.argument("file", type=click.File("rb"))
def command(file: BinaryIO) -> None:
    """Show what Glowplug makes of an event, offline.

    FILE holds the event's body; - is standard input. Prints one line a trigger, or `handshake`, or `ignore`
    for a known event that announces nothing.
    """
    parsed = parse_event(file.read(MAX_BYTES + 1))
    found = [str(trigger) for trigger in parsed.triggers]
    if parsed.handshake:
        found.append(str(parsed.handshake))

    if found:
        for error in parsed.errors:
            terminal.warn(f"Skipped a record: {error}")
        terminal.show(found)
    elif not parsed.errors:
        for reason in sorted(parsed.ignored):
            terminal.warn(reason)
        terminal.show("ignore")
    elif _is_unknown_pubsub_message(parsed):
        terminal.warn("Only `tick` acts on this: a Pub/Sub message with data of its sender's own.")
        terminal.show("tick")
    else:
        messages = dict.fromkeys(str(error) for error in parsed.errors)
        raise click.ClickException("\n".join(messages))


def _is_unknown_pubsub_message(parsed: ParsedEvent) -> bool:
    """Cloud Scheduler sends such messages."""
    only_unknown = all(type(error) is UnknownEvent for error in parsed.errors)
    return only_unknown and PUBSUB.name in parsed.formats
