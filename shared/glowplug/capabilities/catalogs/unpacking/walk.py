"""Walks the extracted directory in opm's order. It turns links into copies, and applies .indexignore."""

from collections.abc import Iterator

from msgspec import Struct

from glowplug.capabilities.catalogs.unpacking import limits
from glowplug.capabilities.catalogs.unpacking.files import CatalogFile, Files
from glowplug.capabilities.catalogs.unpacking.ignore import IGNORE_FILE, IgnoreRule, is_ignored, parse_rules
from glowplug.capabilities.catalogs.unpacking.limits import BadCatalog, TooLarge
from glowplug.capabilities.catalogs.unpacking.text import decoded
from glowplug.capabilities.catalogs.unpacking.tree import Node, PathParts, Tree, check_storable


class _Target(Struct, frozen=True):
    """What a name in a directory leads to when links are followed."""

    real_path: PathParts
    node: Node


class Walker:
    def __init__(self, tree: Tree, files: Files) -> None:
        self._tree = tree
        self._files = files

    def walk(self) -> Iterator[CatalogFile]:
        return self._walk_directory(prefix="", real_paths=[self._tree.directory], rules=[])

    def _walk_directory(
        self,
        prefix: str,
        real_paths: list[PathParts],
        rules: list[IgnoreRule],
    ) -> Iterator[CatalogFile]:
        """`real_paths` says where each directory on the way here really is. The last is the one to walk."""
        directory = self._tree.find(real_paths[-1])
        assert directory
        if IGNORE_FILE in directory.children:
            ignore_file = self._follow(IGNORE_FILE, real_paths)
            rules = rules + self._read_rules(prefix, ignore_file)

        for name in sorted(directory.children):
            path = prefix + name
            target = self._follow(name, real_paths)
            if target.node.kind == "invalid":
                if not is_ignored(path, rules):
                    raise BadCatalog(f"{path}: {target.node.error}")
                continue

            is_reached_through_link = self._tree.relative(target.real_path) != path
            if is_reached_through_link:
                self._copy(target, path)
            if target.node.kind == "directory":
                yield from self._walk_directory(f"{path}/", [*real_paths, target.real_path], rules)
            else:
                ignored = name == IGNORE_FILE or is_ignored(path, rules)
                yield CatalogFile(path, target.node.size, ignored)

    def _follow(self, name: str, real_paths: list[PathParts]) -> _Target:
        path = (*real_paths[-1], name)
        real_path = self._tree.resolve(path)
        if real_path is None or real_path in real_paths:
            return _Target(path, Node("invalid", error="the link goes in a circle"))
        if not self._tree.is_in_catalog(real_path):
            return _Target(path, Node("invalid", error="the link leaves the catalog's directory"))
        node = self._tree.find(real_path)
        if not node:
            return _Target(path, Node("invalid", error="the link points to nothing"))
        return _Target(real_path, node)

    def _copy(self, target: _Target, path: str) -> None:
        """A directory is only counted here. Its files are copied when the walk reaches them."""
        self._tree.count_entry()
        check_storable(path)
        if target.node.kind == "file":
            self._files.write(path, target.node.size, self._read(target))

    def _read_rules(self, prefix: str, ignore_file: _Target) -> list[IgnoreRule]:
        if ignore_file.node.kind != "file":
            return []
        path = prefix + IGNORE_FILE
        if ignore_file.node.size > limits.IGNORE_BYTES:
            raise TooLarge(f"{path} is larger than {limits.show(limits.IGNORE_BYTES)}")
        text = "".join(decoded(path, self._read(ignore_file)))
        return parse_rules(prefix, text)

    def _read(self, file: _Target) -> Iterator[bytes]:
        return self._files.read(self._tree.relative(file.real_path))
