"""Which images belong on a node. Nodes that need the same images form a class, which is worked out once."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from glowplug.capabilities.warm.nodes.image_list import name_hash
from glowplug.capabilities.warm.nodes.node import Node
from glowplug.capabilities.warm.records import Index, ResolvedImage
from glowplug.cluster.units import show_bytes
from glowplug.reconcile.demand import Demand

_UNPACKED_FACTOR = 2.5  # A runtime keeps the compressed layers as well as what they unpack to.
_USABLE_DISK = 0.8  # The kubelet collects images when the disk is 85% full, until it is 80% full.


@dataclass(frozen=True, slots=True)
class DesiredImage:
    ref: str
    key: str
    name_hash: int
    resolved: ResolvedImage

    size: int
    """0 if it is not known."""

    demands: tuple[Demand, ...] = ()

    @property
    def pull_secrets(self) -> frozenset[str]:
        """The Secrets of the Demands that want this very image. No other may be tried for it."""
        names: set[str] = set()
        for demand in self.demands:
            names.update(demand.credentials.pull_secrets)
        return frozenset(names)


@dataclass(frozen=True, order=True)
class TooLarge:
    ref: str
    size: int
    limit: str


@dataclass(eq=False)
class NodeClass:
    demands: Sequence[Demand]
    images: list[DesiredImage] = field(default_factory=list)
    too_large: dict[str, TooLarge] = field(default_factory=dict)

    other_platform: set[str] = field(default_factory=set)
    """The references that have no image for these nodes."""

    incomplete: set[Demand] = field(default_factory=set)
    """The Demands of which we do not know yet which images they need here."""

    _missing: dict[str, list[DesiredImage]] = field(default_factory=dict)

    def missing_images(self, image_keys: str) -> list[DesiredImage]:
        """The images that a node with these keys lacks. Most nodes have the same, so answers are kept."""
        if image_keys not in self._missing:
            present = set(image_keys.split())
            self._missing[image_keys] = [image for image in self.images if image.key not in present]
        return self._missing[image_keys]


def demands_for(node: Node, demands: Sequence[Demand], gate_taints: Sequence[str]) -> tuple[Demand, ...]:
    matching = []
    for demand in demands:
        placement = demand.placement
        if not placement.nodes.matches(node.labels):
            continue
        if placement.tolerations is None or node.is_tolerated(placement.tolerations, gate_taints):
            matching.append(demand)
    return tuple(matching)


def platforms_by_owner(
    nodes: Sequence[Node], demands: Sequence[Demand], gate_taints: Sequence[str]
) -> dict[str, set[str]]:
    platforms = defaultdict(set)
    for node in nodes:
        if node.is_never_warmed:
            continue
        for demand in demands_for(node, demands, gate_taints):
            platforms[demand.owner].add(node.platform)
    return dict(platforms)


def node_class(demands: Sequence[Demand], index: Index, platform: str, disk: int) -> NodeClass:
    """Takes each Demand's images in their order, and leaves out those that do not fit."""
    builder = _Builder(NodeClass(demands), index, platform, disk)
    for demand in demands:
        builder.add(demand)
    return builder.build()


class _Usage:
    """Adds up sizes. Two tags of one image take its space only once."""

    def __init__(self) -> None:
        self._contents: set[str] = set()
        self._total = 0

    def total_with(self, content: str, size: int) -> int:
        if content in self._contents:
            return self._total
        return self._total + size

    def add(self, content: str, size: int) -> None:
        self._total = self.total_with(content, size)
        self._contents.add(content)


class _Builder:
    def __init__(self, empty: NodeClass, index: Index, platform: str, disk: int) -> None:
        self._class = empty
        self._index = index
        self._postponed = set(index.postponed)
        self._platform = platform
        self._disk = disk
        self._disk_usage = _Usage()
        self._taken: dict[str, DesiredImage] = {}

    def add(self, demand: Demand) -> None:
        if demand.unread:
            self._class.incomplete.add(demand)
        usage = _Usage()
        for ref in demand.images:
            resolved = self._index.images.get(ref)
            if resolved is None or self._awaits_measurement(ref, resolved):
                self._class.incomplete.add(demand)
                if demand.policy.max_bytes is not None:
                    return  # How much space the later images have depends on this one.
            elif not resolved.is_missing:
                self._add_image(demand, ref, resolved, usage)

    def build(self) -> NodeClass:
        self._class.images = list(self._taken.values())
        for ref in self._taken:
            self._class.too_large.pop(ref, None)  # Another Demand had space for it.
        return self._class

    def _awaits_measurement(self, ref: str, resolved: ResolvedImage) -> bool:
        return ref in self._postponed and not resolved.problem and self._platform not in resolved.platforms

    def _add_image(self, demand: Demand, ref: str, resolved: ResolvedImage, usage: _Usage) -> None:
        measured = resolved.platforms.get(self._platform)
        if measured:
            size = measured.size
            content = measured.config
        elif self._platform in resolved.platforms:
            self._class.other_platform.add(ref)
            return
        else:
            size = resolved.size or resolved.former_size
            content = ref

        limit = self._exceeded_limit(demand, usage, content, size)
        if limit:
            self._class.too_large[ref] = TooLarge(ref, size, limit)
            return
        usage.add(content, size)
        self._disk_usage.add(content, size)

        earlier = self._taken.get(ref)
        if earlier:
            self._taken[ref] = replace(earlier, demands=(*earlier.demands, demand))
        else:
            key = resolved.image_key(ref)
            self._taken[ref] = DesiredImage(ref, key, name_hash(ref), resolved, size, (demand,))

    def _exceeded_limit(self, demand: Demand, usage: _Usage, content: str, size: int) -> str:
        max_bytes = demand.policy.max_bytes
        if max_bytes is not None and usage.total_with(content, size) > max_bytes:
            return f"rule {demand.owner}'s maxBytes, {show_bytes(max_bytes)}"
        unpacked = self._disk_usage.total_with(content, size) * _UNPACKED_FACTOR
        if self._disk and unpacked > self._disk * _USABLE_DISK:
            return f"a disk of {show_bytes(self._disk)}"
        return ""
