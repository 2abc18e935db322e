"""Gets the files by streaming the image's layers."""

from collections.abc import Callable, Iterator

from glowplug.capabilities.catalogs.content import Unpacked
from glowplug.capabilities.catalogs.directory import DEFAULT_DIRECTORY
from glowplug.capabilities.catalogs.unpacking.build import Layer, build
from glowplug.capabilities.catalogs.unpacking.limits import NoCatalog
from glowplug.clouds.stores import Store
from glowplug.registry.client import Image, Registry
from glowplug.registry.errors import NotAnImage
from glowplug.registry.reference import ImageRef

DIRECTORY_LABEL = "operators.operatorframework.io.index.configs.v1"

_PLATFORM = "linux/amd64"  # Fixed, so that a digest gives the same content wherever it is unpacked.


def unpack(
    registry: Registry, ref: ImageRef, directory: str, store: Store, pulse: Callable[[], None]
) -> Unpacked:
    """`ref` has a digest. Without `directory`, the image's label decides."""
    image = _image(registry, ref)

    def layers() -> Iterator[Layer]:
        return ((f"layer {layer.digest}", registry.blob(ref, layer)) for layer in image.layers)

    directory = directory or image.labels.get(DIRECTORY_LABEL, "")[:500] or DEFAULT_DIRECTORY
    return build(store, str(ref), directory, layers, pulse)


def _image(registry: Registry, ref: ImageRef) -> Image:
    try:
        if image := registry.inspect(ref, _PLATFORM):
            return image
        for platform in sorted(registry.platforms(ref), key=lambda name: not name.startswith("linux/")):
            if image := registry.inspect(ref, platform):
                return image
    except NotAnImage as error:
        raise NoCatalog(str(error), fix=error.fix) from None
    raise NoCatalog(f"{ref} holds no image")
