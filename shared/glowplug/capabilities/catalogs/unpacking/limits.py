"""What no real catalog comes near, and the error for an image that cannot be unpacked."""

from glowplug.errors import GlowplugError

UNPACKED_BYTES = 4 << 30
IMAGE_BYTES = 16 << 30  # All layers, decompressed.
FILES = 50_000  # With directories and links.
PATH_BYTES = 512  # The stores allow 1,024, with the prefix.
OBJECT_BYTES = 32 << 20
ALIAS_BYTES = 32 << 20  # What YAML aliases may add to a whole catalog.
NESTING = 200
IGNORE_BYTES = 256 << 10


class BadCatalog(GlowplugError):
    """The fault lies in the image, so another try at the same digest would end the same."""

    reason = "InvalidCatalog"
    fix = "Correct the catalog and push it again."


class NoCatalog(BadCatalog):
    reason = "NotACatalog"
    fix = "Name an image that holds a file-based catalog, or set `directory`."


class TooLarge(BadCatalog):
    reason = "CatalogTooLarge"


def show(size: int) -> str:
    power = (size.bit_length() - 1) // 10
    return f"{size >> 10 * power} {('B', 'KiB', 'MiB', 'GiB')[power]}"
