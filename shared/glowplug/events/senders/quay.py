"""Quay. It gives neither a digest nor the event's type, but only a push has `updated_tags`."""

from glowplug.events.fields import Json, list_at, object_at, text_at
from glowplug.events.formats import Contents, Format, Ignored, Part
from glowplug.events.pushes import pushed, split_reference
from glowplug.events.sender import Sender


def _matches(body: Json) -> bool:
    return "updated_tags" in body or "docker_url" in body


def _read(body: Json) -> Contents:
    # Old releases send an object that maps each tag to an image id.
    tags = list_at(body, "updated_tags") or object_at(body, "updated_tags")
    if not tags:
        yield Ignored("it names no updated tag")
    for tag in tags:
        yield Part({"url": body.get("docker_url"), "tag": tag}, _read_tag)


def _read_tag(entry: Json) -> Contents:
    image = split_reference(text_at(entry, "url"))
    return pushed(image.host, image.repository, text_at(entry, "tag"))


SENDER = Sender(formats=[Format("Quay", _matches, _read)])
