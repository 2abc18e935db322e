"""Azure Container Registry: its own webhook, and Event Grid in either schema."""

from glowplug.events.decoding import BadEvent
from glowplug.events.fields import Json, cloud_event_type, object_at, text_at
from glowplug.events.formats import Contents, Format, Handshake, Ignored
from glowplug.events.sender import Sender
from glowplug.events.senders import distribution


def _is_webhook(body: Json) -> bool:
    if body.get("action") == "ping":
        return True
    return "action" in body and "target" in body


def _read_webhook(body: Json) -> Contents:
    if body["action"] == "ping":
        return [Handshake()]
    return distribution.read_event(body)


def _event_grid_type(event: Json) -> str:
    return text_at(event, "eventType") or cloud_event_type(event)


def _is_event_grid(event: Json) -> bool:
    return _event_grid_type(event).startswith("Microsoft.")


def _read_event_grid(event: Json) -> Contents:
    event_type = _event_grid_type(event)
    data = object_at(event, "data")
    if event_type == "Microsoft.EventGrid.SubscriptionValidationEvent":
        code = text_at(data, "validationCode")
        if not code:
            raise BadEvent("the validation event has no code")
        return [Handshake({"validationResponse": code})]
    if event_type == "Microsoft.ContainerRegistry.ImagePushed":
        return distribution.read_event({"action": "push", **data})
    return [Ignored("the type is not ImagePushed")]


SENDER = Sender(
    formats=[
        Format("Event Grid", _is_event_grid, _read_event_grid),
        Format("ACR", _is_webhook, _read_webhook),
    ]
)
