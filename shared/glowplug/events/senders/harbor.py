"""Harbor, in its default format and as CloudEvents."""

from functools import partial

from glowplug.events.fields import Json, cloud_event_type, list_at, text_at, time_at
from glowplug.events.formats import Contents, Format, Ignored, Part
from glowplug.events.pushes import pushed, split_reference
from glowplug.events.sender import Sender

_PUSH_TYPES = ("PUSH_ARTIFACT", "pushImage", "harbor.artifact.pushed")


def _matches(body: Json) -> bool:
    is_default_format = "event_data" in body and "type" in body
    return is_default_format or cloud_event_type(body).startswith("harbor.")


def _read(body: Json) -> Contents:
    if body["type"] not in _PUSH_TYPES:
        return [Ignored("the type is not a push")]
    at = time_at(body, "occur_at") or time_at(body, "time")
    resources = list_at(body, "event_data", "resources") or list_at(body, "data", "resources")
    read_resource = partial(_read_resource, at=at)
    return (Part(resource, read_resource) for resource in resources)


def _read_resource(resource: Json, at: float) -> Contents:
    image = split_reference(text_at(resource, "resource_url"))
    return pushed(
        host=image.host,
        repository=image.repository,
        tag=text_at(resource, "tag") or image.tag,
        digest=text_at(resource, "digest") or image.digest,
        at=at,
    )


SENDER = Sender(formats=[Format("Harbor", _matches, _read)])
