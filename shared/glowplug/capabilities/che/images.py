"""The puller's image list, `name=image;` repeated, and how Che's defaults fill it."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from glowplug.reconcile.ownership import fingerprint
from glowplug.registry.reference import BadReference, ImageRef

PREFIX = "RELATED_IMAGE_"

_LONGEST = 63


@dataclass(frozen=True)
class Malformed:
    text: str
    cause: str


@dataclass(frozen=True)
class ImageList:
    entries: Mapping[str, str]  # From RFC 1123 label to image.
    malformed: tuple[Malformed, ...] = ()

    @property
    def images(self) -> tuple[str, ...]:
        """Each image once: many of Che's editors share theirs."""
        return tuple(sorted({str(ImageRef.parse(image)) for image in self.entries.values()}))

    def text_over(self, written: str) -> str:
        """The list, sorted; or `written` itself, if that differs only in order and layout."""
        parts = [f"{name}={image}" for name, image in sorted(self.entries.items())]
        parts += [entry.text for entry in self.malformed]
        return written if sorted(parts) == sorted(_split(written)) else "".join(f"{p};" for p in parts)


def label(name: str) -> str:
    """`name` as an RFC 1123 label; empty if it cannot be made one."""
    text = re.sub(r"[_.]", "-", name.lower()).lstrip("-")[:_LONGEST]
    text = re.sub(r"[^a-z0-9]+\Z", "", text)
    return text if re.fullmatch(r"[a-z0-9-]+", text) else ""


def select_defaults(
    variables: Mapping[str, str], configured: Mapping[str, str], patterns: Iterable[str]
) -> dict[str, str]:
    """The default images by name. What is configured wins, and needs no pattern unless it is a variable."""
    wanted = [re.compile(pattern) for pattern in patterns]

    def selected(images: Mapping[str, str]) -> dict[str, str]:
        return {
            name.removeprefix(PREFIX): image.strip()
            for name, image in images.items()
            if not name.startswith(PREFIX) or any(pattern.match(name) for pattern in wanted)
        }

    ours = selected(configured)
    return {
        name: image for name, image in selected(variables).items() if label(name) not in map(label, ours)
    } | ours


def resolve(written: str, defaults: Mapping[str, str]) -> ImageList:
    """The list that `written` stands for. No entry is lost: those whose labels collide are renamed."""
    standard, aliases = _name_defaults(defaults)
    parts = _split(written)
    if not parts:
        return ImageList(standard)

    valid, malformed = [], []
    for part in parts:
        name, _, image = (piece.strip() for piece in part.partition("="))
        if cause := _fault(name, image):
            malformed.append(Malformed(part, cause))
        else:
            valid.append((name, image))

    entries: dict[str, str] = {}
    seen = set()
    # A name that is a label already has the first claim to it.
    for name, image in sorted(valid, key=lambda entry: entry[0] != label(entry[0])):
        default = aliases.get(name) or aliases.get(label(name))
        key = default if default and name in defaults else label(name)
        if (key, image) in seen:
            continue
        seen.add((key, image))
        if key not in entries:
            entries[key] = standard[default] if default else image
            continue
        while entries.setdefault(key, image) != image:
            key = _distinct(key, image)
    return ImageList(entries, tuple(malformed))


def _name_defaults(defaults: Mapping[str, str]) -> tuple[dict[str, str], dict[str, str]]:
    """The defaults by label, and every name under which a list may hold one, with that label."""
    standard: dict[str, str] = {}
    aliases: dict[str, str] = {}
    for name, image in sorted(defaults.items()):
        if not _fault(name, image):
            spare = _distinct(label(name), name)  # By name, not by image, so that it outlasts an upgrade.
            key = spare if label(name) in standard else label(name)
            standard[key] = image
            aliases = dict.fromkeys((name, key, spare), key) | aliases
    return standard, aliases


def _distinct(key: str, salt: str) -> str:
    return f"{key[: _LONGEST - 7].rstrip('-')}-{fingerprint(key + salt, 6)}"


def _split(written: str) -> list[str]:
    return [part for part in map(str.strip, written.lstrip("\ufeff").split(";")) if part]


def _fault(name: str, image: str) -> str:
    if name.startswith("#"):
        return "the list cannot hold a comment"
    if not name or not image:
        return "write name=image"
    if "=" in image:
        return "end each name=image with ';'"
    if not label(name):
        return "a name is letters, digits, '-' and '_'"
    try:
        ImageRef.parse(image)
    except BadReference as error:
        return str(error)
    return ""
