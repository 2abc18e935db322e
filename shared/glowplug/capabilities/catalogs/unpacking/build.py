"""The steps that both ways of getting the files share."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict

from glowplug.capabilities.catalogs.content import ABOUT, ALL, FORMAT, Counts, Unpacked
from glowplug.capabilities.catalogs.unpacking.archives import Archives
from glowplug.capabilities.catalogs.unpacking.files import Files
from glowplug.capabilities.catalogs.unpacking.limits import NoCatalog
from glowplug.capabilities.catalogs.unpacking.objects import Objects
from glowplug.capabilities.catalogs.unpacking.tree import Path, Tree, split
from glowplug.capabilities.catalogs.unpacking.walk import Walk
from glowplug.clouds.stores import Store

Layer = tuple[str, Iterator[bytes]]  # What to call it, and an archive.


def build(
    store: Store,
    image: str,
    directory: str,
    layers: Callable[[], Iterable[Layer]],
    pulse: Callable[[], None],
    under: str = "/",
) -> Unpacked:
    """Fills an empty store from `layers`, whose paths start at `under`. `pulse` may raise to stop it."""
    files = Files(store, pulse)

    def extract(place: Path) -> Tree:
        tree, archives = Tree(place, files), Archives(pulse)
        for what, chunks in layers():
            tree.apply(archives.members(chunks, what), split(under))
        return tree

    tree = extract(split(directory))
    if (real := tree.resolve(tree.directory)) not in (tree.directory, None):
        tree = extract(real)  # The directory is a link, which no layer could tell before the last.
    if not (found := tree.find(tree.directory)) or found.kind != "directory":
        raise NoCatalog(f"the image has no directory {directory}")
    entries = list(Walk(tree, files))
    files.flush()

    objects, written = Objects(), 0

    def lines() -> Iterator[bytes]:
        nonlocal written
        for path, read in files.read_each((entry.path, entry.size) for entry in entries if not entry.ignored):
            for line in objects.lines(path, read):
                pulse()
                written += len(line)
                yield line
        if not written:
            raise NoCatalog(f"there are no catalog objects in {directory}")

    store.write(ALL, lines())
    schemas, size = objects.schemas, sum(entry.size for entry in entries)
    counts = Counts(
        schemas["olm.package"],
        schemas["olm.channel"],
        schemas["olm.bundle"],
        schemas.total(),
        len(entries),
        size,
    )
    about = json.dumps({"format": FORMAT, "image": image, **asdict(counts)}, indent=2).encode() + b"\n"
    store.write(ABOUT, [about])
    return Unpacked(counts, (len(entries) + 2, size + written + len(about)))
