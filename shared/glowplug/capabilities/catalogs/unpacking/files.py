"""A catalog's files in the store. The store is our only scratch space, as a function's disk is memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from msgspec import Struct

from glowplug.capabilities.catalogs import layout
from glowplug.capabilities.catalogs.unpacking import limits
from glowplug.capabilities.catalogs.unpacking.limits import TooLarge
from glowplug.clouds.stores import Store, StoreUnavailable
from glowplug.parallel import each

# A bucket takes tens of milliseconds for each object, so small files travel in parallel batches.
_SMALL_FILE_BYTES = 2 << 20
_BATCH_BYTES = 12 << 20
_BATCH_FILES = 128

OpenFile = Callable[[], Iterator[bytes]]
"""Each call reads a file from its start."""


class CatalogFile(Struct, frozen=True):
    path: str
    size: int

    is_ignored: bool
    """An ignored file is stored, but adds nothing to all.json."""


class Files:
    """Paths are relative to the catalog's directory."""

    def __init__(self, store: Store, heartbeat: Callable[[], None]) -> None:
        self._store = store
        self._heartbeat = heartbeat
        self._buffered: dict[str, bytes] = {}
        self._buffered_bytes = 0
        self._total_bytes = 0
        self._sizes: dict[str, int] = {}

    def write(self, path: str, size: int, chunks: Iterable[bytes]) -> None:
        """A small file reaches the store only with the next `flush`."""
        self._total_bytes += size
        if self._total_bytes > limits.UNPACKED_BYTES:
            raise TooLarge(f"{path}: the catalog is larger than {limits.show(limits.UNPACKED_BYTES)}")

        self._sizes[path] = size
        if size > _SMALL_FILE_BYTES:
            # An earlier version that is still in the buffer must not overwrite this one.
            self._buffered.pop(path, None)
            self._store.write(layout.FILES + path, chunks)
            return

        self._buffered[path] = b"".join(chunks)
        self._buffered_bytes += size
        if _is_full_batch(len(self._buffered), self._buffered_bytes):
            self.flush()

    def flush(self) -> None:
        self._heartbeat()
        each(self._write_buffered, self._buffered, self._store.concurrency)
        self._buffered = {}
        self._buffered_bytes = 0

    def delete(self, paths: Sequence[str]) -> None:
        for path in paths:
            self._buffered.pop(path, None)
        self._store.delete([layout.FILES + path for path in paths])

    def read(self, path: str) -> Iterator[bytes]:
        if path in self._buffered:
            self._heartbeat()
            yield self._buffered[path]
            return
        for chunk in self._read_from_store(path):
            self._heartbeat()
            yield chunk

    def open_each(self, files: Iterable[CatalogFile]) -> Iterator[tuple[str, OpenFile]]:
        """The path of each file, in order, with a function that reads it."""
        for batch in _batches(files):
            self._heartbeat()
            prefetched = self._prefetch_small_files(batch)
            for file in batch:
                if file.path in prefetched:
                    yield file.path, partial(iter, prefetched.pop(file.path))
                else:
                    yield file.path, partial(self.read, file.path)

    def _write_buffered(self, path: str) -> None:
        self._store.write(layout.FILES + path, [self._buffered[path]])

    def _prefetch_small_files(self, batch: list[CatalogFile]) -> dict[str, list[bytes]]:
        paths = [file.path for file in batch if file.size <= _SMALL_FILE_BYTES]
        contents = each(self._read_whole, paths, self._store.concurrency)
        return dict(zip(paths, contents, strict=True))

    def _read_whole(self, path: str) -> list[bytes]:
        return list(self._read_from_store(path))

    def _read_from_store(self, path: str) -> Iterator[bytes]:
        """The last chunk waits for a check of the size, so that a wrong answer is not blamed on the image."""
        size = 0
        held_back = b""
        for chunk in self._store.read(layout.FILES + path):
            if held_back:
                yield held_back
            held_back = chunk
            size += len(chunk)
        if size != self._sizes[path]:
            raise StoreUnavailable(f"the store did not give back what was written to {layout.FILES}{path}")
        yield held_back


def _batches(files: Iterable[CatalogFile]) -> Iterator[list[CatalogFile]]:
    batch = []
    batch_bytes = 0
    for file in files:
        batch.append(file)
        batch_bytes += min(file.size, _SMALL_FILE_BYTES)  # A large file is streamed, and never held whole.
        if _is_full_batch(len(batch), batch_bytes):
            yield batch
            batch = []
            batch_bytes = 0
    yield batch


def _is_full_batch(file_count: int, size: int) -> bool:
    return file_count >= _BATCH_FILES or size > _BATCH_BYTES
