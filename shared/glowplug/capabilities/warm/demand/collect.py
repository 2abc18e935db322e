"""Collects every Demand: the rules', the other capabilities', and what `glowplug warm` adds to them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from glowplug.capabilities.warm.demand import capabilities, rules
from glowplug.capabilities.warm.records import Index, Pin
from glowplug.capabilities.warm.settings import WarmSettings
from glowplug.reconcile.demand import Demand
from glowplug.reconcile.pushes import matches
from glowplug.registry.reference import ImageRef


@dataclass(frozen=True)
class Wanted:
    """Each reference and each pattern, with the Demands that want it."""

    images: dict[str, list[Demand]] = field(default_factory=dict)
    patterns: dict[str, list[Demand]] = field(default_factory=dict)

    @staticmethod
    def by(demands: Sequence[Demand]) -> "Wanted":
        wanted = Wanted()
        for demand in demands:
            for ref in demand.images:
                wanted.images.setdefault(ref, []).append(demand)
            for pattern in demand.patterns:
                wanted.patterns.setdefault(pattern, []).append(demand)
        return wanted

    def __contains__(self, text: str) -> bool:
        return text in self.images or text in self.patterns


def all_demands(settings: WarmSettings, index: Index) -> list[Demand]:
    """This reads nothing, because the index has the latest tags, sources and requests."""
    demands = [rules.demand_of(rule, index) for rule in settings.rules]
    demands += [capabilities.from_stored(stored) for stored in index.demands]
    if index.pins:
        return [_with_pins(demand, index) for demand in demands]
    return demands


def covers(demand: Demand, ref: ImageRef) -> bool:
    """Whether the Demand names this image, or has a pattern that allows it."""
    if str(ref) in demand.images:
        return True
    if ref.digest or any(exclusion.matches(ref) for exclusion in demand.exclusions):
        return False
    for text in demand.patterns:
        pattern = ImageRef.parse(text, patterns=True)
        if pattern.name == ref.name and matches(pattern, ref.tag):
            return True
    return False


def pinned_ref(pin: Pin, index: Index) -> str:
    """The reference that names what was asked for: the tag, or its former digest if it has moved since."""
    resolved = index.images.get(pin.ref)
    has_moved = pin.digest and resolved and resolved.digest != pin.digest
    if has_moved:
        return str(ImageRef.parse(pin.ref).with_digest(pin.digest))
    return pin.ref


def _with_pins(demand: Demand, index: Index) -> Demand:
    # Requested images come last. The nodes have the others already, so those use up `maxBytes` first.
    images = list(demand.images)
    for pin in index.pins.values():
        if covers(demand, ImageRef.parse(pin.ref)):
            images += [pin.ref, pinned_ref(pin, index)]
    return replace(demand, images=tuple(dict.fromkeys(images)))
