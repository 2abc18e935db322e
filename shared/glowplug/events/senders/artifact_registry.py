"""Google Artifact Registry, through the Pub/Sub topic `gcr`."""

from glowplug.events.fields import Json, text_at
from glowplug.events.formats import Contents, Format, Ignored
from glowplug.events.pushes import pushed, split_reference
from glowplug.events.sender import Sender


def _matches(body: Json) -> bool:
    return body.get("action") in ("INSERT", "DELETE")


def _read(body: Json) -> Contents:
    if body["action"] != "INSERT":
        return [Ignored("the action is not INSERT")]
    # Both fields hold a complete reference, and either may be missing.
    by_tag = text_at(body, "tag")
    by_digest = text_at(body, "digest")
    image = split_reference(by_tag or by_digest)
    digest = split_reference(by_digest).digest
    return pushed(image.host, image.repository, image.tag, digest)


SENDER = Sender(formats=[Format("Artifact Registry", _matches, _read)])
