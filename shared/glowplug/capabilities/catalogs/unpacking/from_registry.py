"""Gets a catalog's files by streaming the layers of its image from the registry."""

from collections.abc import Callable, Iterator

from glowplug.capabilities.catalogs.directory import DEFAULT_DIRECTORY, DIRECTORY_LABEL
from glowplug.capabilities.catalogs.layout import Unpacked
from glowplug.capabilities.catalogs.unpacking.archives import Archive
from glowplug.capabilities.catalogs.unpacking.build import ImageFiles, NoDirectory, build
from glowplug.capabilities.catalogs.unpacking.limits import NoCatalog
from glowplug.clouds.stores import Store
from glowplug.registry.client import Image, Registry
from glowplug.registry.errors import NotAnImage
from glowplug.registry.reference import ImageRef

# This is not the platform that we run on, so that a digest gives the same content wherever it is unpacked.
_PREFERRED_PLATFORM = "linux/amd64"
_MAX_LABEL_LENGTH = 500


def unpack(
    registry: Registry,
    ref: ImageRef,
    directory: str,
    store: Store,
    heartbeat: Callable[[], None],
) -> Unpacked:
    """`ref` must have a digest. If `directory` is empty, the image's label says where the catalog is."""
    try:
        image = _choose_image(registry, ref)
    except NotAnImage as error:
        raise NoCatalog(str(error), fix=error.fix) from None

    def layers() -> Iterator[Archive]:
        for layer in image.layers:
            yield Archive(f"layer {layer.digest}", registry.blob(ref, layer))

    label = image.labels.get(DIRECTORY_LABEL, "")
    named_directory = directory or label[:_MAX_LABEL_LENGTH]
    source = ImageFiles(str(ref), named_directory or DEFAULT_DIRECTORY, layers)
    try:
        return build(source, store, heartbeat)
    except NoDirectory as error:
        if named_directory:
            raise
        raise NoCatalog(f"{error}, and no label {DIRECTORY_LABEL} that names another") from None


def _choose_image(registry: Registry, ref: ImageRef) -> Image:
    image = registry.inspect(ref, _PREFERRED_PLATFORM)
    if image:
        return image
    linux_first = sorted(registry.platforms(ref), key=lambda platform: not platform.startswith("linux/"))
    for platform in linux_first:
        image = registry.inspect(ref, platform)
        if image:
            return image
    raise NoCatalog(f"{ref} holds no image")
