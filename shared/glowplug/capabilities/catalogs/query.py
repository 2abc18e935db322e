"""Picks objects out of an all.json as it streams by."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any


def of_package(chunks: Iterable[bytes], package: str) -> Iterator[bytes]:
    """The lines that belong to one package, including the package's own object."""
    for line in _lines_that_mention(chunks, [package]):
        if _package_of(json.loads(line)) == package:
            yield line + b"\n"


def with_fields(chunks: Iterable[bytes], fields: Mapping[str, str]) -> Iterator[bytes]:
    """The lines whose objects have all of these values."""
    for line in _lines_that_mention(chunks, fields.values()):
        catalog_object = json.loads(line)
        if all(catalog_object.get(name) == value for name, value in fields.items()):
            yield line + b"\n"


def _lines_that_mention(chunks: Iterable[bytes], texts: Iterable[str]) -> Iterator[bytes]:
    """Searching a line is much faster than parsing it, and rules out most lines."""
    quoted_texts = [json.dumps(text, ensure_ascii=False).encode() for text in texts]
    for line in lines(chunks):
        if all(quoted in line for quoted in quoted_texts):
            yield line


def _package_of(catalog_object: dict[str, Any]) -> Any:
    if catalog_object["schema"] == "olm.package":
        return catalog_object.get("name")
    return catalog_object.get("package")


def lines(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Each line, without its line feed."""
    unfinished_line = b""
    for chunk in chunks:
        pieces = (unfinished_line + chunk).split(b"\n")
        unfinished_line = pieces.pop()
        yield from pieces
