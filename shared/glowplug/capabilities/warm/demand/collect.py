"""Collects every Demand: the rules', the other capabilities', and what `glowplug warm` adds to them."""

from dataclasses import replace

from glowplug.capabilities.warm.demand import rules
from glowplug.capabilities.warm.records import Index
from glowplug.capabilities.warm.settings import WarmSettings
from glowplug.reconcile.demand import Demand
from glowplug.reconcile.pushes import matches
from glowplug.registry.reference import ImageRef


def all_demands(settings: WarmSettings, index: Index) -> list[Demand]:
    """Reads nothing: the index has the latest tags, sources and requests."""
    demands = [rules.demand_of(rule, index) for rule in settings.rules]
    demands += [image_set.as_demand() for image_set in index.sets]
    if index.holds:
        return [_with_pins(demand, index) for demand in demands]
    return demands


def covers(demand: Demand, ref: ImageRef) -> bool:
    """Whether the Demand names this image, or has a pattern that matches it."""
    if str(ref) in demand.images:
        return True
    if ref.digest:
        return False
    patterns = (ImageRef.parse(text, patterns=True) for text in demand.patterns)
    return any(pattern.name == ref.name and matches(pattern, ref.tag) for pattern in patterns)


def _with_pins(demand: Demand, index: Index) -> Demand:
    """A requested tag stays wanted. If it has moved since the request, so does the digest that it named."""
    pinned = []
    for pin in index.holds.values():
        ref = ImageRef.parse(pin.ref)
        if not covers(demand, ref):
            continue
        pinned.append(pin.ref)
        resolved = index.targets.get(pin.ref)
        has_moved = pin.digest and resolved and resolved.digest != pin.digest
        if has_moved:
            pinned.append(str(ref.with_digest(pin.digest)))
    images = dict.fromkeys([*pinned, *demand.images])
    return replace(demand, images=tuple(images))
