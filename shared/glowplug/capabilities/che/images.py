"""Reads the puller's image list, which is `name=image;` repeated, and fills it with Che's default images."""

import re
from collections.abc import Mapping, Sequence

from msgspec import Struct

from glowplug.reconcile.ownership import fingerprint
from glowplug.registry.reference import BadReference, ImageRef

# Che's operator names its images in environment variables that start with this.
VARIABLE_PREFIX = "RELATED_IMAGE_"

_LONGEST_LABEL = 63
_SUFFIX_LENGTH = 6


class Entry(Struct, frozen=True):
    name: str
    image: str


class MalformedEntry(Struct, frozen=True):
    text: str
    cause: str


class ImageList(Struct, frozen=True):
    entries: Mapping[str, str]
    """Each image under its name. The puller names a container after it, so it is an RFC 1123 label."""

    malformed: tuple[MalformedEntry, ...] = ()

    @property
    def images(self) -> tuple[str, ...]:
        """Each image once. Many of Che's editors use the same ones."""
        references = {str(ImageRef.parse(image)) for image in self.entries.values()}
        return tuple(sorted(references))

    def text_replacing(self, written: str) -> str:
        """The list as text. If it differs from `written` only in order and spacing, that is returned."""
        parts = [f"{name}={image}" for name, image in sorted(self.entries.items())]
        parts += [entry.text for entry in self.malformed]
        if sorted(parts) == sorted(_split(written)):
            return written
        return "".join(f"{part};" for part in parts)

    def without_malformed(self) -> "ImageList":
        return ImageList(self.entries)


def to_label(name: str) -> str:
    """The name as an RFC 1123 label. It is empty if the name cannot be made into one."""
    text = re.sub(r"[_.]", "-", name.lower())
    text = text.lstrip("-")[:_LONGEST_LABEL]
    text = re.sub(r"[^a-z0-9]+\Z", "", text)
    if re.fullmatch(r"[a-z0-9-]+", text):
        return text
    return ""


def select_defaults(
    variables: Mapping[str, str],
    configured: Mapping[str, str],
    patterns: Sequence[str],
) -> dict[str, str]:
    """The default images by name: those of the configuration, and those of the operator's variables."""
    defaults = _matching(configured, patterns)
    configured_labels = {to_label(name) for name in defaults}
    for name, image in _matching(variables, patterns).items():
        if to_label(name) not in configured_labels:
            defaults[name] = image
    return defaults


def _matching(images: Mapping[str, str], patterns: Sequence[str]) -> dict[str, str]:
    """A name that looks like a variable must match a pattern. Any other name always counts."""
    selected = {}
    for name, image in images.items():
        is_variable = name.startswith(VARIABLE_PREFIX)
        if is_variable and not any(re.match(pattern, name) for pattern in patterns):
            continue
        selected[name.removeprefix(VARIABLE_PREFIX)] = image.strip()
    return selected


class _Defaults:
    """The default images, each under a label that no other default has."""

    def __init__(self, images: Mapping[str, str]) -> None:
        self.names = set(images)
        self.by_label: dict[str, str] = {}
        self._labels: dict[str, str] = {}
        for name, image in sorted(images.items()):
            if not _why_malformed(name, image):
                self._add(name, image)

    def label_for(self, name: str) -> str | None:
        """The label of the default that an entry of this name follows, if it follows one."""
        return self._labels.get(name) or self._labels.get(to_label(name))

    def _add(self, name: str, image: str) -> None:
        label = to_label(name)
        # The suffix comes from the name and not from the image, so that it stays when Che is upgraded.
        suffixed = _with_suffix(label, name)
        if label in self.by_label:
            label = suffixed
        self.by_label[label] = image
        # A list that was written earlier may have this default under any of these.
        for alias in (name, label, suffixed):
            self._labels.setdefault(alias, label)


def resolve(written: str, default_images: Mapping[str, str]) -> ImageList:
    """Reads a list as it is written in a CheCluster. An empty list stands for the defaults."""
    defaults = _Defaults(default_images)
    parts = _split(written)
    if not parts:
        return ImageList(defaults.by_label)

    valid = []
    malformed = []
    for part in parts:
        name, _, image = part.partition("=")
        entry = Entry(name.strip(), image.strip())
        cause = _why_malformed(entry.name, entry.image)
        if cause:
            malformed.append(MalformedEntry(part, cause))
        else:
            valid.append(entry)
    return ImageList(_by_label(valid, defaults), tuple(malformed))


def _by_label(entries: Sequence[Entry], defaults: _Defaults) -> dict[str, str]:
    """Gives each entry a label. When two images get the same label, the second one gets a suffix."""
    images: dict[str, str] = {}
    seen = set()
    # An entry whose name is a label already goes first, so that it keeps that name.
    for entry in sorted(entries, key=lambda entry: entry.name != to_label(entry.name)):
        default_label = defaults.label_for(entry.name)
        label = to_label(entry.name)
        if default_label and entry.name in defaults.names:
            label = default_label

        labelled = Entry(label, entry.image)
        if labelled in seen:
            continue
        seen.add(labelled)

        if default_label and label not in images:
            images[label] = defaults.by_label[default_label]
            continue
        while label in images and images[label] != entry.image:
            label = _with_suffix(label, entry.image)
        images[label] = entry.image
    return images


def _with_suffix(label: str, salt: str) -> str:
    suffix = "-" + fingerprint(label + salt, _SUFFIX_LENGTH)
    shortened = label[: _LONGEST_LABEL - len(suffix)]
    return shortened.rstrip("-") + suffix


def _split(written: str) -> list[str]:
    without_byte_order_mark = written.lstrip("\ufeff")
    parts = [part.strip() for part in without_byte_order_mark.split(";")]
    return [part for part in parts if part]


def _why_malformed(name: str, image: str) -> str | None:
    if name.startswith("#"):
        return "the list cannot hold a comment"
    if not name or not image:
        return "write name=image"
    if "=" in image:
        return "end each name=image with ';'"
    if not to_label(name):
        return "a name is letters, digits, '-' and '_'"
    try:
        ImageRef.parse(image)
    except BadReference as error:
        return str(error)
    return None
