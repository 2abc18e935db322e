"""The steps of an unpack, whether the files come from a registry or from a pod.

The archives are extracted into the store. The stored files are then read back to write all.json.
"""

import json
from collections.abc import Callable, Iterable

from msgspec import Struct
from msgspec.structs import asdict

from glowplug.capabilities.catalogs import layout
from glowplug.capabilities.catalogs.layout import Counts, Unpacked
from glowplug.capabilities.catalogs.unpacking.archives import Archive, ArchiveReader
from glowplug.capabilities.catalogs.unpacking.files import CatalogFile, Files
from glowplug.capabilities.catalogs.unpacking.limits import BadCatalog, NoCatalog, TooLarge
from glowplug.capabilities.catalogs.unpacking.objects import ObjectReader
from glowplug.capabilities.catalogs.unpacking.tree import PathParts, Tree, split_path
from glowplug.capabilities.catalogs.unpacking.walk import Walker
from glowplug.clouds.stores import Store


class ImageFiles(Struct, frozen=True):
    """Where the files of one image come from."""

    image: str

    directory: str
    """Where the catalog is in the image."""

    archives: Callable[[], Iterable[Archive]]
    """Opens the archives, lowest layer first. It is called again if `directory` turns out to be a link."""

    archive_root: str = "/"
    """The directory of the image that the paths in the archives are relative to."""


class NoDirectory(NoCatalog):
    def __init__(self, directory: str) -> None:
        super().__init__(f"the image has no directory {directory}")


def build(source: ImageFiles, store: Store, heartbeat: Callable[[], None]) -> Unpacked:
    """Fills an empty store. `heartbeat` is called often, and may raise an error to stop the work."""
    files = Files(store, heartbeat)
    tree = _extract_catalog(source, files, heartbeat)
    catalog_files = list(Walker(tree, files).walk())
    files.flush()

    objects = ObjectReader(heartbeat)
    store.write(layout.ALL_JSON, _all_json_lines(source, catalog_files, files, objects))

    counts = Counts(
        packages=objects.schemas["olm.package"],
        channels=objects.schemas["olm.channel"],
        bundles=objects.schemas["olm.bundle"],
        objects=objects.schemas.total(),
        files=len(catalog_files),
        bytes=sum(file.size for file in catalog_files),
    )
    about = _about_json(source.image, counts)
    store.write(layout.ABOUT_JSON, [about])
    return Unpacked(
        counts=counts,
        stored_objects=counts.files + 2,  # all.json and about.json
        stored_bytes=counts.bytes + objects.total_bytes + len(about),
    )


def _extract_catalog(source: ImageFiles, files: Files, heartbeat: Callable[[], None]) -> Tree:
    tree = _extract(source, split_path(source.directory), files, heartbeat)

    # Only the last layer settles whether the directory is a link. If it is, its target was skipped.
    real_directory = tree.resolve(tree.directory)
    if real_directory is not None and real_directory != tree.directory:
        tree = _extract(source, real_directory, files, heartbeat)

    node = tree.find(tree.directory)
    if not node or node.kind != "directory":
        raise NoDirectory(source.directory)
    return tree


def _extract(source: ImageFiles, directory: PathParts, files: Files, heartbeat: Callable[[], None]) -> Tree:
    tree = Tree(directory, files)
    reader = ArchiveReader(heartbeat)
    archive_root = split_path(source.archive_root)
    for archive in source.archives():
        try:
            tree.add_layer(reader.members(archive), archive_root)
        except TooLarge:
            raise
        except BadCatalog:
            # A bad image is not tried again, so first make sure that these bytes really are the image's.
            reader.read_to_end(archive)
            raise
    return tree


def _all_json_lines(
    source: ImageFiles,
    catalog_files: list[CatalogFile],
    files: Files,
    objects: ObjectReader,
) -> Iterable[bytes]:
    included = [file for file in catalog_files if not file.is_ignored]
    for path, open_file in files.open_each(included):
        yield from objects.lines(path, open_file)
    if not objects.total_bytes:
        raise NoCatalog(f"there are no catalog objects in {source.directory}")


def _about_json(image: str, counts: Counts) -> bytes:
    about = {"format": layout.FORMAT, "image": image, **asdict(counts)}
    return json.dumps(about, indent=2).encode() + b"\n"
