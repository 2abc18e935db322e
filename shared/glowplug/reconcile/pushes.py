"""Which references a push event may have moved."""

from fnmatch import fnmatchcase

from glowplug.events.triggers import Push
from glowplug.registry.reference import ImageRef, canonical_host, is_attachment, is_tag


def matches(wanted: ImageRef, tag: str) -> bool:
    """Whether a tag of `wanted`'s repository is the one that it names, or fits its pattern."""
    if wanted.is_pattern:
        return fnmatchcase(tag, wanted.tag) and not is_attachment(tag)
    return tag == wanted.tag and not wanted.digest


def is_about(push: Push, wanted: ImageRef) -> bool:
    """A push that gives no host may be of any."""
    if push.host and canonical_host(push.host) != wanted.host:
        return False
    if wanted.repository not in (push.repository, f"library/{push.repository}"):
        return False
    return push.digest == wanted.digest if wanted.digest else is_tag(push.tag) and matches(wanted, push.tag)
