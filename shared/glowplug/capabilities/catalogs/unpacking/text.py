"""A file's bytes as text."""

import codecs
from collections.abc import Iterator
from itertools import chain

from glowplug.capabilities.catalogs.unpacking.limits import BadCatalog

_START = 4096


def decoded(path: str, chunks: Iterator[bytes]) -> Iterator[str]:
    """UTF-8, or the UTF-16 that Windows PowerShell writes. The first piece shows how the file starts."""
    first = b""
    while len(first) < _START and (chunk := next(chunks, None)) is not None:
        first += chunk
    is_wide = first.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        yield from codecs.iterdecode(chain([first], chunks), "utf-16" if is_wide else "utf-8-sig")
    except UnicodeError:
        fix = "Save it as UTF-8, or list it in .indexignore."
        raise BadCatalog(f"{path} is not UTF-8 text", fix=fix) from None
