"""A catalog's files in the store, which is the only scratch space: a function's disk is memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from glowplug.capabilities.catalogs.content import FILES
from glowplug.capabilities.catalogs.unpacking import limits
from glowplug.capabilities.catalogs.unpacking.limits import TooLarge
from glowplug.clouds.stores import Store
from glowplug.parallel import each

# A bucket takes tens of milliseconds for each object, so small files go to and fro in batches.
_SMALL = 2 << 20
_BATCH_BYTES = 12 << 20
_BATCH_FILES = 128


class Files:
    def __init__(self, store: Store, pulse: Callable[[], None]) -> None:
        self._store, self._pulse = store, pulse
        self._unsent: dict[str, bytes] = {}
        self._unsent_bytes = self._written = 0

    def write(self, path: str, size: int, chunks: Iterable[bytes]) -> None:
        self._written += size
        if self._written > limits.UNPACKED_BYTES:
            raise TooLarge(f"{path}: the catalog is larger than {limits.show(limits.UNPACKED_BYTES)}")
        if size > _SMALL:
            self._unsent.pop(path, None)
            self._store.write(FILES + path, chunks)
        else:
            self._unsent[path] = b"".join(chunks)
            self._unsent_bytes += size
        if self._unsent_bytes > _BATCH_BYTES or len(self._unsent) >= _BATCH_FILES:
            self.flush()

    def flush(self) -> None:
        self._pulse()
        unsent, self._unsent, self._unsent_bytes = self._unsent, {}, 0
        each(lambda path: self._store.write(FILES + path, [unsent[path]]), unsent, self._store.concurrency)

    def delete(self, paths: Sequence[str]) -> None:
        for path in paths:
            self._unsent.pop(path, None)
        self._store.delete([FILES + path for path in paths])

    def read(self, path: str) -> Iterator[bytes]:
        for chunk in [self._unsent[path]] if path in self._unsent else self._store.read(FILES + path):
            self._pulse()
            yield chunk

    def read_each(
        self, files: Iterable[tuple[str, int]]
    ) -> Iterator[tuple[str, Callable[[], Iterator[bytes]]]]:
        """Each of these paths and sizes, in order, with a way to read it that may be used more than once."""
        for batch in _batches(files):
            self._pulse()
            small = [path for path, size in batch if size <= _SMALL]
            fetched = dict(zip(small, each(self._fetch, small, self._store.concurrency), strict=True))
            for path, _ in batch:
                yield path, partial(iter, fetched.pop(path)) if path in fetched else partial(self.read, path)

    def _fetch(self, path: str) -> list[bytes]:
        return list(self._store.read(FILES + path))


def _batches(files: Iterable[tuple[str, int]]) -> Iterator[list[tuple[str, int]]]:
    batch, held = [], 0
    for path, size in files:
        batch.append((path, size))
        held += min(size, _SMALL)
        if held > _BATCH_BYTES or len(batch) >= _BATCH_FILES:
            yield batch
            batch, held = [], 0
    yield batch
