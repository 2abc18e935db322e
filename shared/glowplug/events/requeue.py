"""Unfinished work as a CloudEvent, on its way through the queue to `tick`."""

import json
import uuid
from dataclasses import asdict, fields, replace
from typing import Any

from glowplug.events.formats import Format, Found, Json, array, cloud_event_type, mapping, text
from glowplug.events.triggers import Change, Push, Requeue, Tick, Trigger

_TYPE = "dev.glowplug.resume.v1"
_KINDS: dict[str, type[Trigger]] = {"push": Push, "tick": Tick, "change": Change}
_LONGEST_MESSAGE = 200_000  # Below the smallest limit that an SQS queue has by default, 256 KiB.


def encode(resume: Requeue) -> bytes:
    """The structured CloudEvent. Hints too many for one message become a tick, which covers them all."""
    triggers = [{"kind": type(trigger).__name__.lower(), **asdict(trigger)} for trigger in resume.triggers]
    event = {
        "specversion": "1.0",
        "id": str(uuid.uuid4()),
        "source": "glowplug",
        "type": _TYPE,
        "datacontenttype": "application/json",
        "data": {
            "capability": resume.capability,
            "hints": triggers,
            "idle": resume.idle,
            "lease": resume.lease,
        },
    }
    message = json.dumps(event, separators=(",", ":")).encode()
    return message if len(message) <= _LONGEST_MESSAGE else encode(replace(resume, triggers=(Tick(),)))


def _read(event: Json) -> Found:
    data = mapping(event, "data")
    triggers = tuple(_hint(mapping(trigger)) for trigger in array(data, "hints"))
    yield Requeue(
        text(data, "capability")[:63], triggers, _seconds(data.get("idle")), text(data, "lease")[:63]
    )


def _hint(entry: Json) -> Trigger:
    """A kind of hint that only another version knows becomes a tick, so an upgrade loses no work."""
    kind = _KINDS.get(text(entry, "kind"), Tick)
    values: dict[str, Any] = {}
    for field in fields(kind):
        if field.type is float:
            values[field.name] = _seconds(entry.get(field.name))
        else:
            values[field.name] = (
                entry.get(field.name) is True if field.type is bool else text(entry, field.name)
            )
    return kind(**values)


def _seconds(value: object) -> float:
    return float(value) if isinstance(value, int | float) and 0 < value < 2**40 else 0.0


FORMAT = Format("hand-over", lambda event: cloud_event_type(event) == _TYPE, _read)
