"""An image's file system, built layer by layer, as far as the catalog's directory needs it.

Only plain files reach the store, and only under paths that have been checked. Links exist in this tree alone,
so a link can never redirect a write.
"""

import re
import tarfile
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from glowplug.capabilities.catalogs.unpacking import limits
from glowplug.capabilities.catalogs.unpacking.archives import Member
from glowplug.capabilities.catalogs.unpacking.files import Files
from glowplug.capabilities.catalogs.unpacking.limits import BadCatalog, TooLarge

PathParts = tuple[str, ...]
"""An absolute path in the image, split at its slashes."""

# In an OCI layer, ".wh.NAME" deletes NAME, and the opaque whiteout deletes all that is beside it.
_WHITEOUT_PREFIX = ".wh."
_OPAQUE_WHITEOUT = ".wh..wh..opq"

# tarfile gives a surrogate for each byte of a name that is not UTF-8.
_FORBIDDEN_CHARACTER = re.compile(r"[\x00-\x1f\x7f\ud800-\udfff]")

# These are the limits of Linux.
_MAX_LINKS_FOLLOWED = 40
_MAX_NAME_BYTES = 255
_MAX_LINK_TARGET_LENGTH = 4096


class Node(Struct):
    kind: Literal["directory", "file", "link", "invalid"]

    layer: int = 0
    """The latest layer that wrote this entry, or one below it."""

    size: int = 0
    link_target: str = ""

    error: str = ""
    """Why an invalid entry fails the catalog, unless .indexignore covers it."""

    children: dict[str, "Node"] = field(default_factory=dict)


def split_path(path: str) -> PathParts:
    return tuple(part for part in path.split("/") if part not in ("", "."))


class Tree:
    """Holds all that is in `directory`. It holds every symbolic link too, since one may lead there."""

    def __init__(self, directory: PathParts, files: Files) -> None:
        self.directory = directory
        self._files = files
        self._root = Node("directory")
        self._layer = 0
        self._entry_count = 0

    def add_layer(self, members: Iterable[Member], archive_root: PathParts) -> None:
        self._layer += 1
        for member in members:
            path = archive_root + split_path(member.header.name)
            if ".." in path:
                raise BadCatalog(f"{member.header.name[:200]!r}: a path may not contain '..'")
            if not path:
                continue
            if path[-1].startswith(_WHITEOUT_PREFIX):
                self._apply_whiteout(path[:-1], path[-1])
            elif self.is_in_catalog(path) or member.header.issym():
                self._add(path, member, archive_root)
            else:
                self._remove_if_replaced(path, member.header)

    def is_in_catalog(self, path: PathParts) -> bool:
        return path[: len(self.directory)] == self.directory

    def relative(self, path: PathParts) -> str:
        """The path from the catalog's directory."""
        return "/".join(path[len(self.directory) :])

    def find(self, path: PathParts) -> Node | None:
        """Links are not followed."""
        node = self._root
        for name in path:
            if name not in node.children:
                return None
            node = node.children[name]
        return node

    def resolve(self, path: PathParts) -> PathParts | None:
        """Where a path leads when links are followed, or None if they go in a circle."""
        resolved: PathParts = ()
        remaining_names = list(reversed(path))
        links_followed = 0
        while remaining_names:
            name = remaining_names.pop()
            resolved = resolved[:-1] if name == ".." else (*resolved, name)
            node = self.find(resolved)
            if not node or node.kind != "link":
                continue

            links_followed += 1
            if links_followed > _MAX_LINKS_FOLLOWED:
                return None
            is_absolute = node.link_target.startswith("/")
            resolved = () if is_absolute else resolved[:-1]
            remaining_names.extend(reversed(split_path(node.link_target)))
        return resolved

    def count_entry(self) -> None:
        self._entry_count += 1
        if self._entry_count > limits.FILES:
            raise TooLarge(f"there are more than {limits.FILES:,} files, directories and links")

    def _add(self, path: PathParts, member: Member, archive_root: PathParts) -> None:
        self.count_entry()
        if self.is_in_catalog(path):
            check_storable(self.relative(path))

        header = member.header
        node = _node_for(header)
        content = member.content
        if path == self.directory and node.kind not in ("directory", "link"):
            node = Node("invalid", error="it is not a directory")
        elif header.islnk():
            # A hard link becomes a copy of its target.
            target_path = archive_root + split_path(header.linkname)
            target = self.find(target_path)
            if target and target.kind != "directory":
                node = replace(target)
                content = self._files.read(self.relative(target_path))

        self._put(path, node)
        if node.kind == "file":
            self._files.write(self.relative(path), node.size, content)

    def _put(self, path: PathParts, node: Node) -> None:
        parent = self._make_directories(path[:-1])
        name = path[-1]
        old = parent.children.get(name)
        if old and old.kind == node.kind == "directory":
            node = old  # The directories of two layers merge.
        elif old and old.kind != node.kind:
            self._remove(path)
        node.layer = self._layer
        parent.children[name] = node

    def _make_directories(self, path: PathParts) -> Node:
        """An archive need not list the directories above an entry."""
        directory = self._root
        for depth, name in enumerate(path, start=1):
            child = directory.children.get(name)
            if child and child.kind != "directory":
                self._remove(path[:depth])
            if name not in directory.children:
                self.count_entry()
                directory.children[name] = Node("directory")
            directory = directory.children[name]
            directory.layer = self._layer
        return directory

    def _remove_if_replaced(self, path: PathParts, header: tarfile.TarInfo) -> None:
        """An entry outside the catalog is not kept. But it may replace a link, or a directory that is."""
        old = self.find(path)
        if not old:
            return
        directories_merge = header.isdir() and old.kind == "directory"
        if not directories_merge:
            self._remove(path)

    def _apply_whiteout(self, directory_path: PathParts, whiteout: str) -> None:
        """A whiteout hides only what lower layers put there, wherever it stands in its own layer."""
        directory = self.find(directory_path)
        if not directory:
            return
        if whiteout == _OPAQUE_WHITEOUT:
            names = list(directory.children)
        else:
            names = [whiteout.removeprefix(_WHITEOUT_PREFIX)]

        for name in names:
            child = directory.children.get(name)
            if not child:
                continue
            child_path = (*directory_path, name)
            if child.layer < self._layer:
                self._remove(child_path)
            else:
                # This layer has written to the directory, which may still hold entries of lower layers.
                self._apply_whiteout(child_path, _OPAQUE_WHITEOUT)

    def _remove(self, path: PathParts) -> None:
        """Removes an entry and all below it, from the tree and from the store."""
        parent = self.find(path[:-1])
        assert parent
        removed = parent.children.pop(path[-1])

        stored_paths = []
        to_visit = [(path, removed)]
        while to_visit:
            node_path, node = to_visit.pop()
            if node.kind == "file":
                stored_paths.append(self.relative(node_path))
            for name, child in node.children.items():
                to_visit.append(((*node_path, name), child))
        self._files.delete(stored_paths)


def check_storable(path: str) -> None:
    """Raises BadCatalog unless every kind of store can hold a file under this path."""
    if _FORBIDDEN_CHARACTER.search(path):
        raise BadCatalog(f"{path[:200]!r}: a name must be UTF-8, without control characters")
    encoded = path.encode()
    longest_name = max(len(name) for name in encoded.split(b"/"))
    if len(encoded) > limits.PATH_BYTES or longest_name > _MAX_NAME_BYTES:
        raise TooLarge(f"{path[:200]}…: the path is too long")


def _node_for(header: tarfile.TarInfo) -> Node:
    if header.isdir():
        return Node("directory")
    if header.isreg():
        return Node("file", size=header.size)
    if header.issym():
        return Node("link", link_target=header.linkname[:_MAX_LINK_TARGET_LENGTH])
    if header.islnk():
        return Node("invalid", error="it is a hard link to no file in the catalog's directory")
    return Node("invalid", error="it is a device or a pipe, not a file")
