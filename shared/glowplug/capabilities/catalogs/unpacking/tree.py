"""An image's file system, built layer by layer, as far as one directory needs it.

Only plain files reach the store, under checked paths. Links exist in this tree alone, so none can lead a
write astray.
"""

import re
import tarfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

from glowplug.capabilities.catalogs.unpacking import limits
from glowplug.capabilities.catalogs.unpacking.archives import Member
from glowplug.capabilities.catalogs.unpacking.files import Files
from glowplug.capabilities.catalogs.unpacking.limits import BadCatalog, TooLarge

Path = tuple[str, ...]

_WHITEOUT, _OPAQUE = ".wh.", ".wh..wh..opq"
_UNFIT = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")
_MOST_LINKS = 40
_LONGEST_NAME = 255
_LONGEST_TARGET = 4096


@dataclass(slots=True)
class Node:
    kind: Literal["directory", "file", "link", "refused"]
    layer: int = 0
    size: int = 0
    text: str = ""  # A link's target, or why the entry is refused unless it is ignored.
    children: dict[str, "Node"] = field(default_factory=dict)


def split(path: str) -> Path:
    return tuple(part for part in path.split("/") if part not in ("", "."))


class Tree:
    """Holds all that is in `directory`, and the symbolic links outside it, one of which may lead there."""

    def __init__(self, directory: Path, files: Files) -> None:
        self.directory = directory
        self._files = files
        self._root = Node("directory")
        self._layer = self._entries = 0

    def apply(self, members: Iterable[Member], under: Path = ()) -> None:
        """Lays one archive over those before it."""
        self._layer += 1
        for info, content in members:
            path = under + split(info.name)
            if ".." in path:
                raise BadCatalog(f"{info.name[:200]!r}: a path may not contain '..'")
            if path and path[-1].startswith(_WHITEOUT):
                self._white_out(path[:-1], path[-1])
            elif path and (self.holds(path) or info.issym()):
                self._add(path, info, content, under)
            elif path and (old := self.find(path)) and not (info.isdir() and old.kind == "directory"):
                self._remove(path)

    def holds(self, path: Path) -> bool:
        return path[: len(self.directory)] == self.directory

    def relative(self, path: Path) -> str:
        return "/".join(path[len(self.directory) :])

    def find(self, path: Path) -> Node | None:
        node: Node | None = self._root
        for name in path:
            node = node and node.children.get(name)
        return node

    def resolve(self, path: Path) -> Path | None:
        """Where a path leads once links are followed, or None if they go in a circle."""
        done: Path = ()
        todo, links = list(reversed(path)), 0
        while todo:
            name = todo.pop()
            done = done[:-1] if name == ".." else (*done, name)
            if (node := self.find(done)) and node.kind == "link":
                if (links := links + 1) > _MOST_LINKS:
                    return None
                done = () if node.text.startswith("/") else done[:-1]
                todo += reversed(split(node.text))
        return done

    def count(self, path: str) -> None:
        """Admits one more entry under that name."""
        self._entries += 1
        if self._entries > limits.FILES:
            raise TooLarge(f"there are more than {limits.FILES:,} files, directories and links")
        if _UNFIT.search(path):
            raise BadCatalog(f"{path[:200]!r}: a name must be UTF-8, without control characters")
        encoded = path.encode()
        if len(encoded) > limits.PATH_BYTES or max(map(len, encoded.split(b"/"))) > _LONGEST_NAME:
            raise TooLarge(f"{path[:200]}…: the path is too long")

    def _add(self, path: Path, info: tarfile.TarInfo, content: Iterator[bytes], under: Path) -> None:
        self.count(self.relative(path) if self.holds(path) else "")
        node = _node(info) if path != self.directory or info.isdir() or info.issym() else Node("refused")
        if info.islnk() and path != self.directory:
            linked = under + split(info.linkname)
            if (target := self.find(linked)) and target.kind != "directory":
                node, content = replace(target), self._files.read(self.relative(linked))
        siblings = self._directory(path[:-1]).children
        old = siblings.get(path[-1])
        if old and old.kind == node.kind == "directory":
            node = old
        elif old and not old.kind == node.kind == "file":
            self._remove(path)
        node.layer, siblings[path[-1]] = self._layer, node
        if node.kind == "file":
            self._files.write(self.relative(path), node.size, content)

    def _directory(self, path: Path) -> Node:
        """An archive need not list the directories above an entry."""
        node = self._root
        for depth, name in enumerate(path, 1):
            if name in node.children and node.children[name].kind != "directory":
                self._remove(path[:depth])
            if name not in node.children:
                self.count("")
                node.children[name] = Node("directory")
            node = node.children[name]
            node.layer = self._layer
        return node

    def _white_out(self, parent: Path, marker: str) -> None:
        """A whiteout hides only what lower layers put there, wherever it stands in its own."""
        if node := self.find(parent):
            for name in list(node.children) if marker == _OPAQUE else [marker.removeprefix(_WHITEOUT)]:
                child = node.children.get(name)
                if child and child.layer < self._layer:
                    self._remove((*parent, name))
                elif child:
                    self._white_out((*parent, name), _OPAQUE)

    def _remove(self, path: Path) -> None:
        parent = self.find(path[:-1])
        assert parent
        todo, gone = [(path, parent.children.pop(path[-1]))], []
        while todo:
            at, node = todo.pop()
            todo += [((*at, name), child) for name, child in node.children.items()]
            gone += [self.relative(at)] if node.kind == "file" else []
        self._files.delete(gone)


def _node(info: tarfile.TarInfo) -> Node:
    if info.isdir():
        return Node("directory")
    if info.isreg():
        return Node("file", size=info.size)
    if info.issym():
        return Node("link", text=info.linkname[:_LONGEST_TARGET])
    if info.islnk():
        return Node("refused", text="it is a hard link to no file in the catalog's directory")
    return Node("refused", text="it is a device or a pipe, not a file")
