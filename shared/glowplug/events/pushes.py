"""The checks that every registry's announcement goes through to become a hint."""

from urllib.parse import urlsplit

from glowplug.events.decoding import BadEvent
from glowplug.events.triggers import Push
from glowplug.registry import reference
from glowplug.registry.reference import BadReference, ImageRef


def pushed(host: str, repository: str, tag: str = "", digest: str = "", at: float = 0.0) -> list[Push]:
    """The hint for a push; none for a signature or an attestation. `tag` may be a digest."""
    if reference.is_digest(tag):
        tag, digest = "", tag
    if reference.is_attachment(tag):
        return []
    if host and not reference.is_host(host):
        raise BadEvent("the registry's host is not a host name")
    if not _is_repository(repository):
        raise BadEvent("the repository's name is missing or invalid")
    if tag and not reference.is_tag(tag):
        raise BadEvent("the tag is invalid")
    if not reference.is_digest(digest):
        if not tag:
            raise BadEvent("the push has neither a tag nor a valid digest")
        digest = ""  # The tag is enough: the registry is asked for its digest anyway.
    host = reference.canonical_host(host)
    if host == reference.DOCKER_HUB:
        host, repository = reference.split_name(f"{host}/{repository}")
    return [Push(host, repository, tag, digest, at)]


def split(full: str) -> tuple[str, str, str, str]:
    """Host, repository, tag and digest of a reference that starts with its host. Nothing is filled in."""
    rest, _, digest = full.rpartition("://")[2].partition("@")
    host, _, path = rest.partition("/")
    repository, _, tag = path.partition(":")
    return host, repository, tag, digest


def host_of(url: str) -> str:
    try:
        return urlsplit(url if "//" in url else f"//{url}").netloc.rpartition("@")[2]
    except ValueError:
        return ""


def _is_repository(name: str) -> bool:
    try:
        return ImageRef.parse(f"localhost/{name}").repository == name
    except BadReference:
        return False
