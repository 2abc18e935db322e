"""A Requeue as a CloudEvent, which is how it travels through the queue to `tick`.

This is a stored format: messages that an earlier release queued must still be read after an upgrade.
"""

from msgspec.structs import asdict, replace

from glowplug.events.fields import Json, cloud_event_type, list_at, object_at, text_at, value_at
from glowplug.events.formats import Contents, Format
from glowplug.events.triggers import Change, Push, Requeue, Tick, Trigger

_EVENT_TYPE = "dev.glowplug.resume.v1"
_TRIGGERS_KEY = "hints"
_KINDS = {Push: "push", Tick: "tick", Change: "change"}

_MAX_MESSAGE_BYTES = 200_000  # An SQS queue may take no more than 256 KiB.
_MAX_NAME_LENGTH = 63
_MAX_SECONDS = 2**40


def encode(requeue: Requeue) -> bytes:
    """If the triggers do not fit in one message, a Tick takes their place, because it covers them all."""
    message = _to_cloud_event(requeue)
    if len(message) > _MAX_MESSAGE_BYTES:
        return _to_cloud_event(replace(requeue, triggers=(Tick(),)))
    return message


def _to_cloud_event(requeue: Requeue) -> bytes:
    from cloudevents.conversion import to_json
    from cloudevents.http import CloudEvent

    attributes = {
        "source": "glowplug",
        "type": _EVENT_TYPE,
        "datacontenttype": "application/json",
    }
    data = {
        "capability": requeue.capability,
        _TRIGGERS_KEY: [_write_trigger(trigger) for trigger in requeue.triggers],
        "idle": requeue.idle,
        "lease": requeue.lease,
    }
    return to_json(CloudEvent(attributes, data))


def _write_trigger(trigger: Trigger) -> Json:
    return {"kind": _KINDS[type(trigger)], **asdict(trigger)}


def _read(event: Json) -> Contents:
    data = object_at(event, "data")
    triggers = [_read_trigger(entry) for entry in list_at(data, _TRIGGERS_KEY)]
    yield Requeue(
        capability=text_at(data, "capability")[:_MAX_NAME_LENGTH],
        triggers=tuple(triggers),
        idle=_seconds_at(data, "idle"),
        lease=text_at(data, "lease")[:_MAX_NAME_LENGTH],
    )


def _read_trigger(entry: object) -> Trigger:
    kind = text_at(entry, "kind")
    if kind == _KINDS[Push]:
        return Push(
            host=text_at(entry, "host"),
            repository=text_at(entry, "repository"),
            tag=text_at(entry, "tag"),
            digest=text_at(entry, "digest"),
            at=_seconds_at(entry, "at"),
            received=_seconds_at(entry, "received"),
        )
    if kind == _KINDS[Change]:
        return Change(
            verb=text_at(entry, "verb"),
            group=text_at(entry, "group"),
            resource=text_at(entry, "resource"),
            namespace=text_at(entry, "namespace"),
            name=text_at(entry, "name"),
            own=value_at(entry, "own") is True,
        )
    # A kind that only another release knows becomes a Tick too, so that an upgrade loses no work.
    return Tick()


def _seconds_at(entry: object, key: str) -> float:
    value = value_at(entry, key)
    if isinstance(value, int | float) and 0 < value < _MAX_SECONDS:
        return float(value)
    return 0.0


FORMAT = Format(
    name="requeue",
    matches=lambda event: cloud_event_type(event) == _EVENT_TYPE,
    read=_read,
)
