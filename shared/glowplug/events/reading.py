"""Opens an event, layer by layer, down to its hints."""

import re
from dataclasses import dataclass, field

from glowplug.events import envelopes, requeue, senders
from glowplug.events.decoding import BadEvent, Decoder, TooLarge, UnknownEvent, from_base64
from glowplug.events.formats import Handshake, Json, Reader, Record, text
from glowplug.events.triggers import Requeue, Trigger

MAX_LAYERS = 16
MAX_RECORDS = 50_000

# Senders come before envelopes, since some of them are CloudEvents or EventBridge events of a known type.
_FORMATS = (requeue.FORMAT, *senders.FORMATS, *envelopes.FORMATS)
_ID = re.compile(r"[\w.:-]{1,128}", re.ASCII)


@dataclass
class Reading:
    triggers: list[Trigger | Requeue] = field(default_factory=list)
    faults: list[BadEvent] = field(default_factory=list)  # One for each record that could not be read.
    formats: set[str] = field(default_factory=set)  # The names of the envelopes and senders that were met.
    handshake: Handshake | None = None
    event_id: str = ""  # The outermost id, to find the event by in the sender's own log.

    @property
    def is_known(self) -> bool:
        """Whether a sender or an envelope was recognised, whatever was wrong inside it."""
        return bool(self.formats - {envelopes.ARRAY.name})


def read(data: object, attributes: Json | None = None) -> Reading:
    """Reads a body, or JSON that is already parsed. It never raises: what is wrong is in `faults`."""
    walk = _Walk()
    walk.visit(Record(data, attributes=attributes), ())
    return walk.reading


class _Walk:
    def __init__(self) -> None:
        self.reading = Reading()
        self._decoder = Decoder()
        self._records = 0

    def visit(self, record: Record, path: tuple[str, ...]) -> None:
        try:
            self._records += 1
            if self._records > MAX_RECORDS:
                raise TooLarge(f"the event has more than {MAX_RECORDS} records")
            if len(path) > MAX_LAYERS:
                raise TooLarge(f"the event has more than {MAX_LAYERS} layers")
            value = self._decode(record)
            if not self.reading.event_id and _ID.fullmatch(found := record.id or text(value, "id")):
                self.reading.event_id = found
            if not (reader := record.read):
                name, reader = self._detect(value)
                path = (*path, name)
            self._collect(reader, value, path)
        except BadEvent as fault:
            self.reading.faults.append(type(fault)(": ".join((*path, str(fault)))))

    def _collect(self, reader: Reader, value: object, path: tuple[str, ...]) -> None:
        if not isinstance(value, dict):
            raise BadEvent("a record is not a JSON object")
        for found in reader(value):
            if isinstance(found, Record):
                self.visit(found, path)
                if self._records > MAX_RECORDS:
                    return
            elif isinstance(found, Handshake):
                self.reading.handshake = found
            else:
                self.reading.triggers.append(found)

    def _decode(self, record: Record) -> object:
        value = self._parsed(record.data)
        if record.attributes and "ce-type" in record.attributes:  # Binary mode: make it structured.
            context = {name[3:]: item for name, item in record.attributes.items() if name.startswith("ce-")}
            return {"specversion": "1.0", **context, "data": value}
        if isinstance(value, list) and not record.read:
            return {envelopes.LIST: value}
        if isinstance(value, dict) and "specversion" in value:
            data = from_base64(text(value, "data_base64")) or value.get("data")
            return {**value, "data": self._parsed(data) if data else None}
        return value

    def _parsed(self, data: object) -> object:
        return self._decoder.decode(data) if isinstance(data, bytes | str) else data

    def _detect(self, value: object) -> tuple[str, Reader]:
        if isinstance(value, dict):
            for candidate in _FORMATS:
                if candidate.matches(value):
                    self.reading.formats.add(candidate.name)
                    return candidate.name, candidate.read
        raise UnknownEvent("the JSON is in no format that Glowplug knows")
