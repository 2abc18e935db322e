"""Adds up the sizes of images, and counts a layer that several of them have only once."""

from collections.abc import Iterable, Mapping

from glowplug.capabilities.warm.records import ResolvedImage
from glowplug.registry.client import Descriptor

Layers = Mapping[str, int]
"""The compressed size of each part of an image."""

ASSUMED_SIZE = 500_000_000  # For an image that cannot be measured. Otherwise no budget would hold for it.

_MOST_STORED = 16
_SHORT_DIGEST_LENGTH = 10


def encode(layers: Iterable[Descriptor]) -> str:
    """Only the largest are stored, since the index must hold thousands of images."""
    sizes = {layer.digest[-_SHORT_DIGEST_LENGTH:]: layer.size for layer in layers}
    largest = sorted(sizes, key=sizes.__getitem__, reverse=True)[:_MOST_STORED]
    return " ".join(f"{digest}:{sizes[digest]}" for digest in largest)


def layers_of(ref: str, resolved: ResolvedImage | None, platform: str) -> Layers:
    measured = resolved.platforms.get(platform) if resolved else None
    if not measured:
        known_size = (resolved.size or resolved.former_size) if resolved else 0
        return {ref: known_size or ASSUMED_SIZE}

    # The size is a part of the key, so that a manifest which lies about a layer affects only itself.
    layers = {entry: int(entry.rpartition(":")[2]) for entry in measured.layers.split()}
    layers[measured.config] = max(measured.size - sum(layers.values()), 0)
    return layers


class Usage:
    def __init__(self) -> None:
        self._present: set[str] = set()
        self.total = 0

    def cost(self, layers: Layers) -> int:
        """How many bytes the image would add."""
        return sum([size for layer, size in layers.items() if layer not in self._present])

    def add(self, layers: Layers) -> None:
        self.total += self.cost(layers)
        self._present.update(layers)
