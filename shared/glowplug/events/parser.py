"""Opens an event layer by layer, down to its triggers."""

import re
from functools import cache
from threading import Lock

from msgspec import Struct, field

from glowplug.events import envelopes, requeue
from glowplug.events.decoding import BadEvent, Decoder, TooLarge, UnknownEvent, from_base64
from glowplug.events.fields import Json, text_at
from glowplug.events.formats import Format, Handshake, Ignored, Part, Reader
from glowplug.events.sender import all_senders
from glowplug.events.triggers import Requeue, Trigger

MAX_LAYERS = 16
MAX_PARTS = 50_000

_SAFE_ID = re.compile(r"[\w.:-]{1,128}", re.ASCII)

# Parsing a large event takes much memory for a moment. Threads could not do it any faster side by side.
_one_event_at_a_time = Lock()


class ParsedEvent(Struct):
    triggers: list[Trigger | Requeue] = field(default_factory=list)

    errors: list[BadEvent] = field(default_factory=list)
    """One for each part that could not be read."""

    ignored: set[str] = field(default_factory=set)
    """The reasons for which parts were ignored, each with the name of its format."""

    formats: set[str] = field(default_factory=set)
    """The names of the formats that were recognised."""

    handshake: Handshake | None = None

    event_id: str = ""
    """The outermost id, by which the event can be found in the sender's own log."""

    @property
    def is_known(self) -> bool:
        """Whether a sender or an envelope was recognised, whatever was wrong inside it."""
        return any(name != envelopes.LIST.name for name in self.formats)


def parse_event(data: object, attributes: Json | None = None) -> ParsedEvent:
    """Reads a body, or JSON that is already parsed. It never raises: what is wrong is in `errors`."""
    parser = _Parser()
    with _one_event_at_a_time:
        parser.parse(Part(data, attributes=attributes), layers=[])
    return parser.event


@cache
def all_formats() -> list[Format]:
    """In the order in which they are tried.

    Senders come before envelopes, because some send CloudEvents or EventBridge events of their own type.
    """
    sender_formats: list[Format] = []
    for sender in all_senders():
        sender_formats += sender.formats
    sender_formats.sort(key=lambda candidate: candidate.is_fallback)
    return [requeue.FORMAT, *sender_formats, *envelopes.FORMATS]


class _Parser:
    def __init__(self) -> None:
        self.event = ParsedEvent()
        self._decoder = Decoder()
        self._part_count = 0

    def parse(self, part: Part, layers: list[str]) -> None:
        """`layers` names the formats around this part, from the outside in."""
        self._part_count += 1
        try:
            self._check_limits(layers)
            value = self._unwrap(part)
            self._note_id(part, value)
            read = part.read
            if read is None:
                detected = self._detect(value)
                read = detected.read
                layers = [*layers, detected.name]
            self._collect(read, value, layers)
        except BadEvent as error:
            message = ": ".join([*layers, str(error)])
            self.event.errors.append(type(error)(message))

    def _check_limits(self, layers: list[str]) -> None:
        if self._part_count > MAX_PARTS:
            raise TooLarge(f"the event has more than {MAX_PARTS} records")
        if len(layers) > MAX_LAYERS:
            raise TooLarge(f"the event has more than {MAX_LAYERS} layers")

    def _unwrap(self, part: Part) -> object:
        """Decodes a part, and gives arrays and all modes of CloudEvents the shape that formats expect."""
        value = self._decode(part.data)
        if part.attributes and "ce-type" in part.attributes:
            return _structured_cloud_event(part.attributes, value)
        if isinstance(value, list) and part.read is None:
            return {envelopes.LIST_KEY: value}
        if isinstance(value, dict) and "specversion" in value:
            data = from_base64(text_at(value, "data_base64")) or value.get("data")
            return {**value, "data": self._decode(data or None)}
        return value

    def _decode(self, data: object) -> object:
        if isinstance(data, bytes | str):
            return self._decoder.decode(data)
        return data

    def _note_id(self, part: Part, value: object) -> None:
        if self.event.event_id:
            return
        event_id = part.id or text_at(value, "id")
        if _SAFE_ID.fullmatch(event_id):
            self.event.event_id = event_id

    def _detect(self, value: object) -> Format:
        if isinstance(value, dict):
            for candidate in all_formats():
                if candidate.matches(value):
                    self.event.formats.add(candidate.name)
                    return candidate
        raise UnknownEvent("the JSON is in no format that Glowplug knows")

    def _collect(self, read: Reader, value: object, layers: list[str]) -> None:
        if not isinstance(value, dict):
            raise BadEvent("a record is not a JSON object")
        for item in read(value):
            if isinstance(item, Part):
                self.parse(item, layers)
                if self._part_count > MAX_PARTS:
                    return
            elif isinstance(item, Ignored):
                self.event.ignored.add(f"{layers[-1]}: {item.reason}")
            elif isinstance(item, Handshake):
                self.event.handshake = item
            else:
                self.event.triggers.append(item)


def _structured_cloud_event(attributes: Json, data: object) -> Json:
    """Converts a CloudEvent in binary mode, whose attributes came as headers."""
    event: dict[str, object] = {"specversion": "1.0"}
    for name, value in attributes.items():
        if name.startswith("ce-"):
            event[name.removeprefix("ce-")] = value
    event["data"] = data
    return event
