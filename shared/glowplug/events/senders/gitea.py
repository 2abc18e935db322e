"""Gitea and Forgejo: the `package` webhook. Forgejo sends Gitea's headers too."""

from glowplug.events.fields import Json, text_at, time_at
from glowplug.events.formats import Contents, Format, Ignored
from glowplug.events.pushes import host_of, pushed
from glowplug.events.sender import Sender, Signature


def _matches(body: Json) -> bool:
    # GitHub has a `package` too, but calls this field `package_type`.
    return bool(text_at(body, "package", "type"))


def _read(body: Json) -> Contents:
    package = body["package"]
    if package["type"] != "container":
        return [Ignored("the package is not a container image")]
    if body.get("action") != "created":
        return [Ignored("the action is not `created`")]
    owner = text_at(package, "owner", "login")
    name = text_at(package, "name")
    return pushed(
        host=host_of(text_at(package, "html_url")),
        repository=f"{owner}/{name}".lower(),
        tag=text_at(package, "version"),
        at=time_at(package, "created_at"),
    )


SENDER = Sender(
    formats=[Format("Gitea", _matches, _read)],
    signature=Signature("x-gitea-signature", "sha256"),
)
