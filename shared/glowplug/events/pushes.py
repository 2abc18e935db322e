"""Helps senders to turn what a registry announces into a valid Push."""

from urllib.parse import urlsplit

from msgspec import Struct

from glowplug.events.decoding import BadEvent
from glowplug.events.formats import Contents, Ignored
from glowplug.events.triggers import Push
from glowplug.registry import reference
from glowplug.registry.reference import BadReference, ImageRef

_MAX_URL_LENGTH = 2048


class ReferenceParts(Struct, frozen=True):
    host: str
    repository: str
    tag: str
    digest: str


def pushed(host: str, repository: str, tag: str = "", digest: str = "", at: float = 0.0) -> Contents:
    """Returns the Push, or Ignored for a signature or an attestation. Raises BadEvent for an invalid name.

    `host` may be empty. `tag` may hold a digest, because some registries have one field for both.
    """
    if reference.is_digest(tag):
        digest = tag
        tag = ""
    if reference.is_attachment(tag):
        return [Ignored("the tag is that of a signature or an attestation")]

    if host and not reference.is_host(host):
        raise BadEvent("the registry's host is not a host name")
    if not _is_repository(repository):
        raise BadEvent("the repository's name is missing or invalid")
    if tag and not reference.is_tag(tag):
        raise BadEvent("the tag is invalid")
    if not reference.is_digest(digest):
        if not tag:
            raise BadEvent("the push has neither a tag nor a valid digest")
        digest = ""  # The tag is enough, because the registry is asked for its digest anyway.

    host = reference.canonical_host(host)
    if host == reference.DOCKER_HUB:
        host, repository = reference.split_name(f"{host}/{repository}")
    return [Push(host, repository, tag, digest, at)]


def split_reference(text: str) -> ReferenceParts:
    """Splits [SCHEME://]HOST/REPOSITORY[:TAG][@DIGEST]. Nothing is checked or filled in."""
    without_scheme = text.rpartition("://")[2]
    name, _, digest = without_scheme.partition("@")
    host, _, path = name.partition("/")
    repository, _, tag = path.partition(":")
    return ReferenceParts(host, repository, tag, digest)


def host_of(url: str) -> str:
    """The host and port of a URL, which may lack its scheme."""
    url = url[:_MAX_URL_LENGTH]  # urlsplit keeps what it is given in a cache.
    if "//" not in url:
        url = f"//{url}"
    try:
        address = urlsplit(url).netloc
    except ValueError:
        return ""
    return address.rpartition("@")[2]


def _is_repository(name: str) -> bool:
    try:
        ref = ImageRef.parse(f"localhost/{name}")
    except BadReference:
        return False
    return ref.repository == name
