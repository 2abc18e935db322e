"""Docker Hub. It gives no digest. We never call its `callback_url`."""

from glowplug.events.fields import Json, text_at, time_at
from glowplug.events.formats import Contents, Format
from glowplug.events.pushes import pushed
from glowplug.events.sender import Sender
from glowplug.registry.reference import DOCKER_HUB


def _matches(body: Json) -> bool:
    return "push_data" in body


def _read(body: Json) -> Contents:
    return pushed(
        host=DOCKER_HUB,
        repository=text_at(body, "repository", "repo_name"),
        tag=text_at(body, "push_data", "tag"),
        at=time_at(body, "push_data", "pushed_at"),
    )


SENDER = Sender(formats=[Format("Docker Hub", _matches, _read)])
