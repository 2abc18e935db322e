"""CNCF distribution, and GitLab's registry, which descends from it."""

from glowplug.events.fields import Json, object_at, text_at, time_at
from glowplug.events.formats import Contents, Format, Ignored, Part
from glowplug.events.pushes import host_of, pushed
from glowplug.events.sender import Sender


def read_event(event: Json) -> Contents:
    target = object_at(event, "target")
    if event.get("action") != "push":
        return [Ignored("the action is not `push`")]
    if not _is_manifest(target):
        return [Ignored("it is about a layer")]
    return pushed(
        host=text_at(event, "request", "host") or host_of(text_at(target, "url")),
        repository=text_at(target, "repository"),
        tag=text_at(target, "tag"),
        digest=text_at(target, "digest"),
        at=time_at(event, "timestamp"),
    )


def _is_manifest(target: Json) -> bool:
    """Layers are announced as pushes too."""
    if text_at(target, "tag"):
        return True
    media_type = text_at(target, "mediaType")
    if media_type:
        return ".manifest." in media_type or ".index." in media_type
    collection_url = text_at(target, "url").rpartition("/")[0]
    return collection_url.endswith("/manifests")


def _matches(body: Json) -> bool:
    is_github_ping = "zen" in body
    return isinstance(body.get("events"), list) and not is_github_ping


def _read(body: Json) -> Contents:
    for event in body["events"]:
        yield Part(event, read_event)


SENDER = Sender(
    formats=[Format("distribution", _matches, _read)],
    content_type="application/vnd.docker.distribution.events.",
)
