"""Object stores. A store is a folder in Cloud Storage, in S3 or on a disk, and is named by its URL."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Protocol

from glowplug.deadline import Deadline
from glowplug.errors import GlowplugError, Unavailable

CHUNK_BYTES = 1 << 20
"""How much of an object is handed to a reader at once."""

PART_BYTES = 8 << 20
"""How much of an object one request carries. S3 needs 5 MiB or more, Cloud Storage a multiple of 256 KiB."""

_BUCKET_URL = re.compile(r"(gs|s3)://[a-z0-9][a-z0-9._-]{1,220}[a-z0-9](/[\w.=@+-]+)*", re.ASCII)
_FILE_URL = re.compile(r"file://(/[^/\x00-\x1f]+)+")


class StoreRefused(GlowplugError):
    reason = "StoreRefused"


class NoBucket(StoreRefused):
    """The store itself says that the bucket does not exist."""


class StoreUnavailable(Unavailable):
    reason = "StoreUnavailable"


class Missing(GlowplugError):
    """The store itself says that the object does not exist."""

    reason = "ContentMissing"

    def __init__(self, url: str) -> None:
        super().__init__(f"{url} is not in the store")


class Store(Protocol):
    """A key is a path below the store's folder. Several threads may use one store."""

    concurrency: int
    """How many calls are worth making at once."""

    def write(self, key: str, chunks: Iterable[bytes]) -> None:
        """The object appears whole or not at all, even if `chunks` raises an error."""

    def read(self, key: str) -> Iterator[bytes]:
        """Raises Missing if there is no such object."""

    def sizes(self) -> dict[str, int]:
        """The size of every object in the folder, by its key."""

    def delete(self, keys: Sequence[str]) -> None:
        """It is no error if an object is gone already."""

    def clear(self) -> None:
        """Removes the whole folder. It is no error if the bucket is gone."""


def check_url(url: str) -> str:
    """Returns the URL without a trailing slash. Raises ValueError if it names no store."""
    url = url.rstrip("/")
    is_well_formed = _BUCKET_URL.fullmatch(url) or _FILE_URL.fullmatch(url)
    segments = url.split("/")
    if not is_well_formed or "." in segments or ".." in segments:
        raise ValueError(f"{url!r} is not gs://bucket/prefix, s3://bucket/prefix or file:///folder")
    return url


def open_store(url: str, deadline: Deadline) -> Store:
    """Each cloud's SDK is slow to import, so it is imported only when a URL asks for it."""
    scheme, _, location = url.partition("://")
    bucket, _, folder = location.partition("/")
    prefix = f"{folder}/" if folder else ""

    if scheme == "gs":
        try:
            from glowplug.clouds.google.gcs import GcsStore
        except ModuleNotFoundError:
            raise StoreRefused(
                f"could not open gs://{bucket}: google-cloud-storage is not installed",
                fix="Functions on AWS Lambda have only the AWS SDK. Use an s3:// store there.",
            ) from None
        return GcsStore(bucket, prefix, deadline)

    if scheme == "s3":
        from glowplug.clouds.aws.s3 import S3Store

        return S3Store(bucket, prefix, deadline)

    from glowplug.clouds.disk import DiskStore

    return DiskStore(Path(location))


def content_type(key: str) -> str:
    if key.endswith(".json"):
        return "application/json"
    return "text/plain"
