"""Collects every Demand: the rules', the other capabilities', and what `glowplug warm` adds to them."""

from collections.abc import Sequence

from msgspec import Struct, field
from msgspec.structs import replace

from glowplug.capabilities.warm.auto import demands as auto
from glowplug.capabilities.warm.auto.records import NamespaceWorkloads
from glowplug.capabilities.warm.auto.settings import AutoSettings
from glowplug.capabilities.warm.demand import capabilities, rules
from glowplug.capabilities.warm.records import DigestPin, Index
from glowplug.capabilities.warm.settings import WarmSettings
from glowplug.reconcile.demand import Demand
from glowplug.reconcile.pushes import matches
from glowplug.registry.reference import ImageRef


class Wanted(Struct, frozen=True):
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

    def is_automatic(self, ref: str) -> bool:
        """Whether only workloads want it. The Demands of rules come first."""
        return ref in self.images and self.images[ref][0].is_automatic

    def __contains__(self, text: str) -> bool:
        return text in self.images or text in self.patterns


class Collector:
    """Reads nothing, because the index has the latest tags, sources, workloads and requests.

    The index changes several times in a pass, and its thousands of workloads seldom do. So their Demands are
    kept from one call to the next.
    """

    def __init__(self, settings: WarmSettings, now: float) -> None:
        self.settings = settings
        # Uses age, and two invocations that run side by side must still agree on the weights.
        self._hour = now // 3600 * 3600
        self._namespaces: dict[str, NamespaceWorkloads] = {}
        self._of_workloads: list[Demand] = []

    def all_demands(self, index: Index) -> list[Demand]:
        demands = [rules.demand_of(rule, index) for rule in self.settings.rules]
        demands += [capabilities.from_stored(stored) for stored in index.demands]
        if self.settings.auto:
            demands += self._workload_demands(self.settings.auto, index)
        if index.digest_pins:
            return [_with_digest_pins(demand, index) for demand in demands]
        return demands

    def _workload_demands(self, settings: AutoSettings, index: Index) -> list[Demand]:
        if index.namespaces != self._namespaces:
            self._namespaces = index.namespaces
            self._of_workloads = auto.demands_of(settings, index.namespaces, self._hour)
        if index.knows_all_workloads:
            return self._of_workloads
        return [*self._of_workloads, auto.unread_demand(settings)]


def is_for(pin: DigestPin, demand: Demand) -> bool:
    """Whether the requested image belongs on this Demand's nodes."""
    if pin.owner or auto.is_request(demand):
        return demand.owner == pin.owner
    return covers(demand, ImageRef.parse(pin.ref))


def covers(demand: Demand, ref: ImageRef) -> bool:
    """Whether the Demand names this image, has a pattern that allows it, or runs another version of it."""
    if str(ref) in demand.images:
        return True
    if any(exclusion.matches(ref) for exclusion in demand.exclusions):
        return False
    for text in (*demand.patterns, *demand.images):
        if not text.startswith(ref.name):
            continue
        wanted = ImageRef.parse(text, patterns=True)
        # A workload may run any tag next, and a digest alone could be that of any tag.
        any_tag_will_do = demand.is_automatic or not ref.tag
        if wanted.name == ref.name and (any_tag_will_do or matches(wanted, ref.tag)):
            return True
    return False


def pinned_ref(pin: DigestPin, index: Index) -> str:
    """The reference that names what was asked for: the tag, or its former digest if it has moved since."""
    resolved = index.images.get(pin.ref)
    has_moved = pin.digest and resolved and resolved.digest != pin.digest
    if has_moved:
        return str(ImageRef.parse(pin.ref).with_digest(pin.digest))
    return pin.ref


def _with_digest_pins(demand: Demand, index: Index) -> Demand:
    requested = []
    for pin in index.digest_pins.values():
        if is_for(pin, demand):
            requested += [pin.ref, pinned_ref(pin, index)]
    if not requested:
        return demand
    # Requested images come last. The nodes have the others already, so those use up `maxBytes` first.
    demand = replace(demand, images=tuple(dict.fromkeys([*demand.images, *requested])))
    if not demand.is_automatic:
        return demand
    weights = dict.fromkeys(requested, auto.WEIGHTS[auto.Role.REQUESTED])
    return replace(demand, weights={**weights, **demand.weights})
