"""Adapters between a stream of byte chunks and the file objects that decompressors and tarfile read."""

import io
import tarfile
from collections.abc import Callable, Iterator
from typing import Any

from glowplug.clouds.stores import CHUNK_BYTES


def read_at_least(chunks: Iterator[bytes], size: int) -> bytes:
    """Takes whole chunks until it has `size` bytes, or there are no more."""
    taken = b""
    for chunk in chunks:
        taken += chunk
        if len(taken) >= size:
            break
    return taken


class ChunkReader(io.RawIOBase):
    """A file whose content is these chunks."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._unread = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._unread:
            chunk = next(self._chunks, None)
            if chunk is None:
                return 0
            self._unread = memoryview(chunk)
        size = min(len(buffer), len(self._unread))
        buffer[:size] = self._unread[:size]
        self._unread = self._unread[size:]
        return size


class ForwardSeeker:
    """Lets tarfile treat a stream as a file, as long as it only seeks forward.

    tarfile has a mode for streams, but that copies each byte several times. `on_read` is told the size of
    each read.
    """

    def __init__(self, source: Any, on_read: Callable[[int], None]) -> None:
        self.last_read = b""
        self._source = source
        self._on_read = on_read
        self._position = 0

    def read(self, size: int) -> bytes:
        # File contents are read in chunks, so a larger read comes from a size that a header claims.
        if not 0 <= size <= CHUNK_BYTES:
            raise tarfile.ReadError("a header is too long")
        data: bytes = self._source.read(size)
        self.last_read = data
        self._position += len(data)
        self._on_read(len(data))
        return data

    def seek(self, position: int) -> None:
        if position < self._position:
            raise tarfile.ReadError("an entry points backwards")
        while self._position < position:
            skipped = self.read(min(CHUNK_BYTES, position - self._position))
            if not skipped:
                return

    def tell(self) -> int:
        return self._position

    def seekable(self) -> bool:
        return True
