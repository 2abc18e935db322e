"""How an envelope or a sender describes the JSON that it can read."""

from collections.abc import Callable, Iterable, Mapping

from msgspec import Struct, field

from glowplug.events.fields import Json
from glowplug.events.triggers import Requeue, Trigger


class Handshake(Struct, frozen=True):
    """A sender checks that the URL works, and wants `reply` as the body of the response."""

    reply: Mapping[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        return "handshake"


class Ignored(Struct, frozen=True):
    """We know this event, and have no use for it. The reason is logged, so it must not quote the event."""

    reason: str


class Part(Struct):
    """A piece of an event that is read by itself, so that an error in it does not affect the others."""

    data: object
    """Parsed JSON, or text or bytes that are still to be decoded."""

    read: "Reader | None" = None
    """Without a reader, the format is detected."""

    id: str = ""

    attributes: Json | None = None
    """HTTP headers or message attributes. A CloudEvent in binary mode has its type there."""


Contents = Iterable[Trigger | Requeue | Handshake | Ignored | Part]
Reader = Callable[[Json], Contents]


class Format(Struct, frozen=True):
    name: str
    matches: Callable[[Json], bool]
    read: Reader

    is_fallback: bool = False
    """`matches` is so broad that the formats of other senders must be tried first."""
