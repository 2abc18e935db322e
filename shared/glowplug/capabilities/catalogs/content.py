"""What the store holds of one unpacked image. Other programs read it, so a change needs a new FORMAT."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

FORMAT = 1

FILES = "files/"
ALL = "all.json"
ABOUT = "about.json"  # Written last.


@dataclass(frozen=True, slots=True)
class Counts:
    packages: int = 0
    channels: int = 0
    bundles: int = 0
    objects: int = 0
    files: int = 0
    bytes: int = 0  # Of the files.

    def __str__(self) -> str:
        return f"{_some(self.packages, 'package')}, {_some(self.bundles, 'bundle')}"


@dataclass(frozen=True, slots=True)
class Unpacked:
    counts: Counts
    stored: tuple[int, int]  # How many objects the folder holds, and their bytes: enough to notice a loss.


def prefix(store: str) -> str:
    return f"{store}/v{FORMAT}/"


def folder(store: str, name: str, digest: str, attempt: str) -> str:
    """Each attempt has a folder of its own, so one that has been overtaken cannot damage another's."""
    return f"{prefix(store)}{name[:150]}.{digest.replace(':', '-')[:71]}.{attempt}"


def store_of(folder: str) -> str:
    return folder.rpartition(prefix(""))[0]


def of_package(chunks: Iterable[bytes], package: str) -> Iterator[bytes]:
    """The lines of all.json that belong to one package."""
    spelling = json.dumps(package, ensure_ascii=False).encode()
    rest = b""
    for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        for line in lines:
            if spelling in line:
                found = json.loads(line)
                if found.get("name" if found["schema"] == "olm.package" else "package") == package:
                    yield line + b"\n"


def _some(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
