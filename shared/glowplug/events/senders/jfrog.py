"""JFrog Artifactory. An image is named as with its repository path method: HOST/REPO_KEY/IMAGE."""

from glowplug.events.fields import Json, object_at, text_at
from glowplug.events.formats import Contents, Format, Ignored
from glowplug.events.pushes import host_of, pushed
from glowplug.events.sender import Sender, Signature
from glowplug.events.triggers import Tick

# This header holds the token itself or, with payload signing, the signature.
_AUTH_HEADER = "x-jfrog-event-auth"


def _matches(body: Json) -> bool:
    return "domain" in body and "event_type" in body


def _read(body: Json) -> Contents:
    if body["domain"] != "docker" or body["event_type"] not in ("pushed", "promoted"):
        return [Ignored("no image was pushed or promoted")]
    if body["event_type"] == "promoted":
        # The event names one repository, which may be the source or the target. So every tag is checked.
        return [Tick()]
    data = object_at(body, "data")
    repository = text_at(data, "repo_key") + "/" + text_at(data, "image_name")
    # In place of a tag, an untagged manifest has the name of its folder, which is made from its digest.
    tag = text_at(data, "tag").replace("sha256__", "sha256:")
    checksum = text_at(data, "sha256").removeprefix("sha256:")
    return pushed(
        host=host_of(text_at(body, "jpd_origin")),
        repository=repository.lower(),
        tag=tag,
        digest=f"sha256:{checksum}",
    )


SENDER = Sender(
    formats=[Format("JFrog", _matches, _read)],
    signature=Signature(_AUTH_HEADER, "sha256"),
    token_header=_AUTH_HEADER,
)
