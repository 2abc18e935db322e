"""Turns a file's bytes into text."""

import codecs
import json
from collections.abc import Iterator
from itertools import chain

from glowplug.capabilities.catalogs.unpacking.limits import BadCatalog
from glowplug.capabilities.catalogs.unpacking.streams import read_at_least

_FIRST_PIECE_BYTES = 4096


def decoded(path: str, chunks: Iterator[bytes]) -> Iterator[str]:
    """The text in pieces. The first piece is long enough to show whether the file starts like JSON."""
    beginning = read_at_least(chunks, _FIRST_PIECE_BYTES)
    try:
        yield from codecs.iterdecode(chain([beginning], chunks), json.detect_encoding(beginning))
    except UnicodeError:
        raise BadCatalog(
            f"{path} is not UTF-8 text",
            fix="Save it as UTF-8, or list it in .indexignore.",
        ) from None
