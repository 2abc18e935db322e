"""What the store holds of one unpacked image. Other programs read it, so a change needs a new FORMAT."""

import re

from msgspec import Struct

FORMAT = 1

FILES = "files/"
ALL_JSON = "all.json"
ABOUT_JSON = "about.json"  # This one is written last.

# These keep a folder's name within the 255 bytes that a disk allows.
_MAX_NAME_LENGTH = 150
_MAX_DIGEST_LENGTH = 71


class Counts(Struct, frozen=True, omit_defaults=True):
    packages: int = 0
    channels: int = 0
    bundles: int = 0
    objects: int = 0
    files: int = 0

    bytes: int = 0
    """The size of the files."""

    def __str__(self) -> str:
        return f"{_plural(self.packages, 'package')}, {_plural(self.bundles, 'bundle')}"


class Unpacked(Struct, frozen=True):
    """The result of an unpack. What it has stored is counted, so that a later loss can be noticed."""

    counts: Counts
    stored_objects: int
    stored_bytes: int


def prefix(store: str) -> str:
    """What the URL of every folder in this store starts with."""
    return f"{store}/v{FORMAT}/"


def folder(store: str, name: str, digest: str, attempt_id: str) -> str:
    """Each attempt has a folder of its own, so one that has lost its claim cannot damage another's work."""
    short_name = name[:_MAX_NAME_LENGTH]
    short_digest = digest.replace(":", "-")[:_MAX_DIGEST_LENGTH]
    return f"{prefix(store)}{short_name}.{short_digest}.{attempt_id}"


def store_of(folder: str) -> str:
    return folder.rpartition(prefix(store=""))[0]


def is_folder_of(url: str, name: str) -> bool:
    """Whether the URL has the form that `folder` gives for this catalog."""
    start = prefix(store_of(url)) + name[:_MAX_NAME_LENGTH]
    digest_and_attempt = r"\.[a-z0-9]+-[0-9a-f]+\.[0-9a-f]+"
    return re.fullmatch(re.escape(start) + digest_and_attempt, url) is not None


def _plural(count: int, noun: str) -> str:
    if count == 1:
        return f"1 {noun}"
    return f"{count:,} {noun}s"
