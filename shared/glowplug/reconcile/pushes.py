"""Decides which image references a push may have moved."""

from fnmatch import fnmatchcase

from glowplug.events.triggers import Push
from glowplug.registry.reference import ImageRef, canonical_host, is_attachment, is_tag


def matches(wanted: ImageRef, tag: str) -> bool:
    """Whether a tag in the repository of `wanted` is the one that it names, or fits its pattern."""
    if wanted.is_pattern:
        return fnmatchcase(tag, wanted.tag) and not is_attachment(tag)
    return tag == wanted.tag and not wanted.digest


def is_about(push: Push, wanted: ImageRef) -> bool:
    # Some senders do not name their host. Such a push may be to any registry.
    if push.host and canonical_host(push.host) != wanted.registry:
        return False
    # Docker Hub leaves the prefix out of its official images' names.
    if wanted.repository not in (push.repository, f"library/{push.repository}"):
        return False
    if wanted.digest:
        return push.digest == wanted.digest
    return is_tag(push.tag) and matches(wanted, push.tag)
