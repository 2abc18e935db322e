"""What every host does with an event before and after it is handled."""

from collections.abc import Mapping

from glowplug.events.decoding import TooLarge
from glowplug.events.fields import Json
from glowplug.events.parser import ParsedEvent, parse_event
from glowplug.events.triggers import Tick
from glowplug.logs import log

_MAX_CAUSES_SHOWN = 10


def parse_for(function: str, data: object, attributes: Json | None = None) -> ParsedEvent:
    """Parses an event that was sent to this function, and logs what was dropped or ignored."""
    event = parse_event(data, attributes)
    if function == "tick" and _may_be_from_a_scheduler(event):
        event.triggers = [Tick()]
        event.errors = []
    if event.errors:
        log(
            "WARNING",
            "dropped what could not be read",
            causes=_causes(event),
            function=function,
            event=event.event_id,
            count=len(event.errors),
        )
    if event.ignored and not event.triggers:
        log(
            "INFO",
            "ignored an event",
            reasons=sorted(event.ignored),
            function=function,
            event=event.event_id,
        )
    return event


def summary(event: ParsedEvent, outcomes: Mapping[str, int]) -> Json:
    """What the caller is told about its event. Users rely on these keys."""
    return {
        "hints": len(event.triggers),
        "outcomes": outcomes,
        "dropped": _causes(event),
    }


def _may_be_from_a_scheduler(event: ParsedEvent) -> bool:
    """A scheduler sends whatever body its user entered."""
    if event.triggers or event.handshake:
        return False
    return not any(isinstance(error, TooLarge) for error in event.errors)


def _causes(event: ParsedEvent) -> list[str]:
    distinct = dict.fromkeys(str(error) for error in event.errors)
    return list(distinct)[:_MAX_CAUSES_SHOWN]
