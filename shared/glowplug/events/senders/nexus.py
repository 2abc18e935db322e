"""Sonatype Nexus Repository. It names no host, so its pushes need an entry in `pushAliases`."""

from glowplug.events.fields import Json, object_at, text_at, time_at
from glowplug.events.formats import Contents, Format, Ignored
from glowplug.events.pushes import pushed
from glowplug.events.sender import Sender, Signature


def _matches(body: Json) -> bool:
    return "repositoryName" in body and ("component" in body or "asset" in body)


def _read(body: Json) -> Contents:
    component = object_at(body, "component")
    if not component:
        return [Ignored("it is about an asset; the webhook needs the event type `component`")]
    if component.get("format") != "docker":
        return [Ignored("the component is not a container image")]
    if body.get("action") not in ("CREATED", "UPDATED"):
        return [Ignored("the action is neither CREATED nor UPDATED")]
    return pushed(
        host="",
        repository=text_at(component, "name"),
        tag=text_at(component, "version"),
        at=time_at(body, "timestamp"),
    )


SENDER = Sender(
    formats=[Format("Nexus", _matches, _read)],
    signature=Signature("x-nexus-webhook-signature", "sha1"),
)
