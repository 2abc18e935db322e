"""zot. It names no host, so its pushes need an entry in `pushAliases`."""

from glowplug.events.fields import Json, cloud_event_type, object_at, text_at, time_at
from glowplug.events.formats import Contents, Format, Ignored
from glowplug.events.pushes import pushed
from glowplug.events.sender import Sender

# The start of an event's type is a setting of zot, so we go by its end.
_PUSH_SUFFIX = ".image.updated"
_TYPE_SUFFIXES = (_PUSH_SUFFIX, ".image.deleted", ".image.lint_failed", ".repository.created")


def _describes_image(data: Json) -> bool:
    return "name" in data and "reference" in data and "digest" in data


def _matches(body: Json) -> bool:
    event_type = cloud_event_type(body)
    if not event_type:
        # This is a CloudEvent in binary mode that was saved without its headers.
        return _describes_image(body)
    if event_type.startswith("zotregistry.") or event_type.endswith(_TYPE_SUFFIXES):
        return True
    return _describes_image(object_at(body, "data"))


def _read(body: Json) -> Contents:
    event_type = cloud_event_type(body)
    if event_type and not event_type.endswith(_PUSH_SUFFIX):
        return [Ignored("the type is not `image.updated`")]
    data = object_at(body, "data") if event_type else body
    return pushed(
        host="",
        repository=text_at(data, "name"),
        tag=text_at(data, "reference"),
        digest=text_at(data, "digest"),
        at=time_at(body, "time"),
    )


SENDER = Sender(formats=[Format("zot", _matches, _read, is_fallback=True)])
