"""Limits that no real catalog comes near, and the errors for an image that cannot be unpacked."""

from glowplug.errors import GlowplugError

UNPACKED_BYTES = 4 << 30
"""All files of the catalog."""

IMAGE_BYTES = 16 << 30
"""All layers of the image, decompressed."""

FILES = 50_000
"""Directories and links count too."""

PATH_BYTES = 512
"""Buckets allow 1,024 bytes for a key, which includes the folder."""

OBJECT_BYTES = 32 << 20
"""One JSON value or YAML document."""

ALIAS_BYTES = 32 << 20
"""What YAML aliases may add to the whole catalog."""

NESTING = 200
"""Levels of lists and mappings in a YAML document."""

IGNORE_BYTES = 256 << 10
"""One .indexignore file."""


class BadCatalog(GlowplugError):
    """The fault lies in the image, so another try at the same digest would end the same way."""

    reason = "InvalidCatalog"
    fix = "Correct the catalog and push it again."


class NoCatalog(BadCatalog):
    reason = "NotACatalog"
    fix = "Name an image that holds a file-based catalog, or set `directory`."


class TooLarge(BadCatalog):
    reason = "CatalogTooLarge"


def show(size: int) -> str:
    """A limit in its largest whole unit, such as "32 MiB"."""
    for unit in ("B", "KiB", "MiB"):
        if size < 1024:
            return f"{size} {unit}"
        size //= 1024
    return f"{size} GiB"
