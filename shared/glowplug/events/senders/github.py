"""GitHub's container registry: the `package` and `registry_package` webhooks."""

from msgspec.structs import replace

from glowplug.events.fields import Json, object_at, text_at, time_at
from glowplug.events.formats import Contents, Format, Handshake, Ignored
from glowplug.events.pushes import ReferenceParts, pushed, split_reference
from glowplug.events.sender import Sender, Signature

_PUSH_ACTIONS = ("published", "updated", "create")
_IMAGE_PACKAGE_TYPES = ("container", "docker")


def _is_ping(body: Json) -> bool:
    return "zen" in body


def _package(body: Json) -> Json:
    return object_at(body, "package") or object_at(body, "registry_package")


def _matches(body: Json) -> bool:
    if _is_ping(body) or _package(body):
        return True
    # A hook may be subscribed to other events too. They all have this field, and are not errors.
    return bool(text_at(body, "sender", "login"))


def _read(body: Json) -> Contents:
    if _is_ping(body):
        return [Handshake()]
    package = _package(body)
    package_type = text_at(package, "package_type") or text_at(package, "ecosystem")
    if body.get("action") not in _PUSH_ACTIONS:
        return [Ignored("no package was published or updated")]
    if package_type.lower() not in _IMAGE_PACKAGE_TYPES:
        return [Ignored("the package is not a container image")]

    image = _image(package)
    version = object_at(package, "package_version")
    tag = object_at(version, "container_metadata", "tag")
    # Where the digest stands has changed over the years.
    digest = text_at(tag, "digest") or image.digest
    digest = digest or text_at(version, "version") or text_at(version, "name")
    return pushed(
        host=image.host,
        repository=image.repository.lower(),
        tag=text_at(tag, "name") or image.tag,
        digest=digest,
        at=time_at(package, "updated_at"),
    )


def _image(package: Json) -> ReferenceParts:
    image = split_reference(text_at(package, "package_version", "package_url"))
    if image.repository:
        return image
    # Older payloads have no URL.
    owner = text_at(package, "namespace") or text_at(package, "owner", "login")
    name = text_at(package, "name")
    return replace(image, host="ghcr.io", repository=f"{owner}/{name}")


SENDER = Sender(
    # Other products imitate GitHub's webhooks, so their formats are tried first.
    formats=[Format("GitHub", _matches, _read, is_fallback=True)],
    signature=Signature("x-hub-signature-256", "sha256"),
)
