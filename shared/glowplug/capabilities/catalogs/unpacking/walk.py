"""Goes through the finished directory in opm's order, turning links into copies and applying .indexignore."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from glowplug.capabilities.catalogs.unpacking import limits
from glowplug.capabilities.catalogs.unpacking.files import Files
from glowplug.capabilities.catalogs.unpacking.limits import BadCatalog, TooLarge
from glowplug.capabilities.catalogs.unpacking.text import decoded
from glowplug.capabilities.catalogs.unpacking.tree import Node, Path, Tree

if TYPE_CHECKING:
    from pathspec import Pattern

IGNORE = ".indexignore"

_Rules = tuple[tuple[str, "Pattern"], ...]  # Each pattern, with the directory that its file is in.


@dataclass(frozen=True, slots=True)
class Found:
    path: str
    size: int
    ignored: bool


class Walk:
    def __init__(self, tree: Tree, files: Files) -> None:
        self._tree, self._files = tree, files

    def __iter__(self) -> Iterator[Found]:
        return self._directory("", (self._tree.directory,), ())

    def _directory(self, prefix: str, trail: tuple[Path, ...], rules: _Rules) -> Iterator[Found]:
        """`trail` holds where each directory on the way really is; the last is the one to go through."""
        directory = self._tree.find(trail[-1])
        assert directory
        if IGNORE in directory.children:
            rules += self._rules(prefix, *self._follow((*trail[-1], IGNORE), trail))
        for name in sorted(directory.children):
            path = prefix + name
            real, node = self._follow((*trail[-1], name), trail)
            is_copy = self._tree.relative(real) != path
            if is_copy and node.kind != "refused":
                self._tree.count(path)
            if node.kind == "directory":
                yield from self._directory(f"{path}/", (*trail, real), rules)
            elif node.kind == "file":
                if is_copy:
                    self._files.write(path, node.size, self._files.read(self._tree.relative(real)))
                yield Found(path, node.size, name == IGNORE or _is_ignored(path, rules))
            elif not _is_ignored(path, rules):
                raise BadCatalog(f"{path}: {node.text}")

    def _follow(self, path: Path, trail: tuple[Path, ...]) -> tuple[Path, Node]:
        real = self._tree.resolve(path)
        if real is None or real in trail:
            return path, Node("refused", text="the link goes in a circle")
        if not self._tree.holds(real):
            return path, Node("refused", text="the link leaves the catalog's directory")
        return real, self._tree.find(real) or Node("refused", text="the link points to nothing")

    def _rules(self, prefix: str, real: Path, node: Node) -> _Rules:
        from pathspec import GitIgnoreSpec

        if node.kind != "file":
            return ()
        if node.size > limits.IGNORE_BYTES:
            raise TooLarge(f"{prefix}{IGNORE} is larger than {limits.show(limits.IGNORE_BYTES)}")
        patterns: list[Pattern] = []
        for line in "".join(
            decoded(prefix + IGNORE, self._files.read(self._tree.relative(real)))
        ).splitlines():
            with suppress(ValueError):  # As in git, a malformed pattern matches nothing.
                patterns += GitIgnoreSpec.from_lines([line]).patterns
        return tuple((prefix, pattern) for pattern in patterns if pattern.include is not None)


def _is_ignored(path: str, rules: _Rules) -> bool:
    """The last match wins. Unlike git, opm lets a pattern bring back a file from an ignored directory."""
    matches = (pattern for prefix, pattern in reversed(rules) if pattern.match_file(path[len(prefix) :]))
    return next((bool(pattern.include) for pattern in matches), False)
