"""Object stores: a folder in Cloud Storage, in S3 or on a disk, named by its URL."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Protocol

from glowplug.deadline import Deadline
from glowplug.errors import GlowplugError, Unavailable

CHUNK = 1 << 20
PART = 8 << 20  # S3 wants at least 5 MiB, and Cloud Storage a multiple of 256 KiB.

_BUCKET_URL = re.compile(r"(gs|s3)://[a-z0-9][a-z0-9._-]{1,220}[a-z0-9](/[\w.=@+-]+)*", re.ASCII)
_FILE_URL = re.compile(r"file://(/[^/\x00-\x1f]+)+")


class StoreRefused(GlowplugError):
    reason = "StoreRefused"


class NoBucket(StoreRefused):
    """The store says that the bucket does not exist."""


class StoreUnavailable(Unavailable):
    reason = "StoreUnavailable"


class Missing(GlowplugError):
    reason = "ContentMissing"

    def __init__(self, url: str) -> None:
        super().__init__(f"{url} is not in the store")


class Store(Protocol):
    """Keys are paths below the folder. Threads may share a store."""

    width: int
    """How many calls are worth making at once."""

    def write(self, key: str, chunks: Iterable[bytes]) -> None:
        """The object appears whole or not at all, whatever `chunks` raises."""

    def read(self, key: str) -> Iterator[bytes]:
        """Raises Missing only if the store says that there is no such object."""

    def sizes(self) -> dict[str, int]:
        """Every object in the folder."""

    def delete(self, keys: Sequence[str]) -> None:
        """One that is gone already is no error."""

    def clear(self) -> None:
        """Removes the whole folder. One whose bucket is gone is no error."""


def check_url(url: str) -> str:
    url = url.rstrip("/")
    if not (_BUCKET_URL.fullmatch(url) or _FILE_URL.fullmatch(url)) or {".", ".."} & set(url.split("/")):
        raise ValueError(f"{url!r} is not gs://bucket/prefix, s3://bucket/prefix or file:///folder")
    return url


def open_store(url: str, deadline: Deadline) -> Store:
    scheme, _, place = url.partition("://")
    bucket, _, prefix = place.partition("/")
    if scheme == "gs":
        from glowplug.clouds.google.gcs import GcsStore

        return GcsStore(bucket, f"{prefix}/".lstrip("/"), deadline)
    if scheme == "s3":
        from glowplug.clouds.aws.s3 import S3Store

        return S3Store(bucket, f"{prefix}/".lstrip("/"), deadline)
    from glowplug.clouds.disk import DiskStore

    return DiskStore(Path(place))


def parts(chunks: Iterable[bytes]) -> Iterator[tuple[bytes, bool]]:
    """The same bytes in pieces of PART, each with whether it is the last. There is at least one."""
    held = bytearray()
    for chunk in chunks:
        held += chunk
        while len(held) > PART:
            yield bytes(memoryview(held)[:PART]), False
            del held[:PART]
    yield bytes(held), True
