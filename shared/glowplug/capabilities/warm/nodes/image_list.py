"""The kubelet's list of a node's images. It is weak evidence: at most it shows that an image has gone."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass

from glowplug.cluster.kinds import Json
from glowplug.registry.reference import ImageRef

# By default, a kubelet lists only its largest images, and only a few names for each.
_MOST_IMAGES = 50
_MOST_NAMES = 5

# Runtimes differ in whether they count manifests and indexes towards an image's size.
_SIZE_MARGIN_FACTOR = 0.99
_SIZE_MARGIN_BYTES = 10_000


@dataclass(frozen=True, slots=True)
class NodeImageList:
    name_hashes: Sequence[int] = ()
    """The names themselves would take too much memory on thousands of nodes."""

    truncated_at: int = 0
    """Images up to this size may have been left out, or may be listed without some of their names."""

    @staticmethod
    def parse(images: Sequence[Json]) -> "NodeImageList":
        names: list[str] = []
        truncated_at = 0
        for image in images:
            image_names = image.get("names") or ()
            names += image_names
            if len(image_names) >= _MOST_NAMES:
                truncated_at = max(truncated_at, image.get("sizeBytes", 1))
        if len(images) == _MOST_IMAGES:
            smallest = min(image.get("sizeBytes", 0) for image in images)
            truncated_at = max(truncated_at, smallest)
        return NodeImageList(array("q", map(hash, names)), truncated_at)

    def would_show(self, size: int) -> bool:
        """Whether an image of this size must be listed by name if the node has it. An unknown size is 0."""
        if not self.name_hashes:
            return False
        if not self.truncated_at:
            return True
        return size * _SIZE_MARGIN_FACTOR - _SIZE_MARGIN_BYTES > self.truncated_at


def name_hash(ref: str) -> int:
    """How a reference appears in `name_hashes`. One with a digest is listed without its tag."""
    if "@" not in ref:
        return hash(ref)
    parsed = ImageRef.parse(ref)
    return hash(str(parsed.with_digest(parsed.digest)))
