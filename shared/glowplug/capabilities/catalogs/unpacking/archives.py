"""Reads a tar archive, plain or compressed, from a stream that can only go forward."""

import gzip
import io
import tarfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any, cast

import zstandard

from glowplug.capabilities.catalogs.unpacking import limits
from glowplug.capabilities.catalogs.unpacking.limits import BadCatalog, TooLarge
from glowplug.clouds.stores import CHUNK_BYTES

_GZIP, _ZSTD, _ZSTD_SKIPPABLE = b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"\x2a\x4d\x18"
_DAMAGE = (
    tarfile.TarError,
    gzip.BadGzipFile,
    zlib.error,
    zstandard.ZstdError,
    EOFError,
    ValueError,
    RecursionError,
)

Member = tuple[tarfile.TarInfo, Iterator[bytes]]


class Archives:
    """The archives of one image, which share a limit. `pulse` is called as bytes go by."""

    def __init__(self, pulse: Callable[[], None]) -> None:
        self._pulse = pulse
        self._left = limits.IMAGE_BYTES

    def members(self, chunks: Iterator[bytes], what: str) -> Iterator[Member]:
        """Each entry with its content. `chunks` is read to its end, where it may find itself corrupt."""

        def guarded(items: Iterable[Any]) -> Iterator[Any]:
            try:
                yield from items
            except _DAMAGE as error:
                self._drain(chunks)  # If the bytes were damaged on their way, the image is not to blame.
                raise BadCatalog(f"{what} is not a sound tar archive: {error}") from None

        for info, content in guarded(self._members(chunks)):
            yield info, guarded(content)
        self._drain(chunks)

    def _members(self, chunks: Iterator[bytes]) -> Iterator[Member]:
        stream = _Forward(_decompressed(chunks), self._spend)
        if not stream.source.peek(1):
            return
        with tarfile.open(fileobj=cast(IO[bytes], stream), mode="r:", encoding="utf-8") as archive:
            while info := archive.next():
                archive.members.clear()  # type: ignore[attr-defined]
                yield info, _content(archive, info)
        if stream.last.strip(b"\0"):  # tarfile takes a damaged header for the end.
            raise tarfile.ReadError("a header is damaged")

    def _spend(self, size: int) -> None:
        self._pulse()
        self._left -= size
        if self._left < 0:
            raise TooLarge(f"the image's layers hold more than {limits.show(limits.IMAGE_BYTES)}")

    def _drain(self, chunks: Iterator[bytes]) -> None:
        for chunk in chunks:
            self._spend(len(chunk))


def _content(archive: tarfile.TarFile, info: tarfile.TarInfo) -> Iterator[bytes]:
    file = archive.extractfile(info) if info.isreg() else None
    while file and (chunk := file.read(CHUNK_BYTES)):
        yield chunk


def _decompressed(chunks: Iterator[bytes]) -> Any:
    """Goes by the first bytes, as runtimes do: media types are often wrong."""
    magic = b""
    while len(magic) < len(_ZSTD) and (chunk := next(chunks, None)) is not None:
        magic += chunk
    raw = io.BufferedReader(_Joined(magic, chunks), CHUNK_BYTES)
    if magic.startswith(_GZIP):
        return gzip.GzipFile(fileobj=raw)
    if magic.startswith(_ZSTD) or magic[1:4] == _ZSTD_SKIPPABLE:
        reader: Any = zstandard.ZstdDecompressor().stream_reader(raw, read_across_frames=True)
        return io.BufferedReader(reader)
    return raw


class _Joined(io.RawIOBase):
    def __init__(self, first: bytes, rest: Iterator[bytes]) -> None:
        self._held, self._rest = memoryview(first), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._held and (chunk := next(self._rest, None)) is not None:
            self._held = memoryview(chunk)
        size = min(len(buffer), len(self._held))
        buffer[:size], self._held = self._held[:size], self._held[size:]
        return size


class _Forward:
    """As much of a file as tarfile needs. Its own stream mode copies each byte several times."""

    def __init__(self, source: Any, spend: Callable[[int], None]) -> None:
        self.source = source
        self.last: bytes = b""
        self._spend, self._position = spend, 0

    def read(self, size: int) -> bytes:
        if not 0 <= size <= CHUNK_BYTES:  # Contents come in chunks, so this is a header.
            raise tarfile.ReadError("a header is too long")
        data: bytes = self.source.read(size)
        self._position, self.last = self._position + len(data), data
        self._spend(len(data))
        return data

    def seek(self, position: int) -> None:
        if position < self._position:
            raise tarfile.ReadError("an entry points backwards")
        while self._position < position and self.read(min(CHUNK_BYTES, position - self._position)):
            pass

    def tell(self) -> int:
        return self._position

    def seekable(self) -> bool:
        return True
