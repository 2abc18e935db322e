"""The one shape of every envelope and sender, and the tolerant accessors that they read JSON with."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from glowplug.events.triggers import Requeue, Trigger

Json = Mapping[str, Any]

_YEAR_5000 = 1e11


@dataclass(frozen=True, slots=True)
class Handshake:
    """A sender checks that we are there, and wants `reply` as the answer's body."""

    reply: Mapping[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        return "handshake"


@dataclass(slots=True)
class Record:
    """A part of an event that is read by itself, so that a fault in it spares its neighbours."""

    data: object  # Parsed JSON, or text or bytes that are still to be decoded.
    read: "Reader | None" = None  # Without it, the format is detected.
    id: str = ""
    attributes: Json | None = None  # Headers or message attributes, which may hold a binary CloudEvent's.


Found = Iterable[Trigger | Requeue | Handshake | Record]
Reader = Callable[[Json], Found]


@dataclass(frozen=True, slots=True)
class Format:
    name: str
    matches: Callable[[Json], bool]
    read: Reader  # Gives nothing for an event that is known but announces nothing.


def dig(value: object, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def text(value: object, *path: str) -> str:
    found = dig(value, *path)
    return found if isinstance(found, str) else ""


def mapping(value: object, *path: str) -> Json:
    found = dig(value, *path)
    return found if isinstance(found, dict) else {}


def array(value: object, *path: str) -> list[Any]:
    found = dig(value, *path)
    return found if isinstance(found, list) else []


def moment(value: object, *path: str) -> float:
    """An RFC 3339 time or a number of seconds, as epoch seconds; 0 for anything else."""
    found = dig(value, *path)
    if isinstance(found, str):
        try:
            parsed = datetime.fromisoformat(found)
        except ValueError:
            return 0.0
        found = parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()
    return float(found) if isinstance(found, int | float) and 0 < found < _YEAR_5000 else 0.0


def cloud_event_type(event: Json) -> str:
    return text(event, "type") if "specversion" in event else ""
