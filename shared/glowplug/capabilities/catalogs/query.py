"""Picks objects out of an all.json as it streams by."""

import json
from collections.abc import Iterable, Iterator
from typing import Any


def of_package(chunks: Iterable[bytes], package: str) -> Iterator[bytes]:
    """The lines that belong to one package."""
    quoted_package = json.dumps(package, ensure_ascii=False).encode()
    for line in lines(chunks):
        # Searching a line is much faster than parsing it, and rules out most lines.
        if quoted_package in line and _package_of(json.loads(line)) == package:
            yield line + b"\n"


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
