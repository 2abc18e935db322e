"""Estimates how much of the waiting `auto` would have saved, and what it would pull for that."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache

from msgspec import Struct

from glowplug.admin.report.evidence import Evidence
from glowplug.admin.report.objects import NodeReading
from glowplug.capabilities.warm.auto.series import series_of
from glowplug.cluster.scheduling import NodeFilter
from glowplug.reconcile.starts.classify import Start
from glowplug.registry.reference import BadReference, full_name

# Glowplug needs some time to hear of an image or a node, and then as long to pull as the pod did.
_REACTION_SECONDS = 15

_HOST_NAME = "kubernetes.io/hostname"


class Savings(Struct):
    """The three times add up to all the waiting that the Events show."""

    avoidable: float = 0.0

    at_scale_up: float = 0.0
    """The pod was waiting for its node, or the node had only just joined."""

    unforeseen: float = 0.0
    """Nothing in the cluster had named the image, or an earlier version of it."""

    cost: int | None = None
    """The bytes that `auto` would pull to begin with. None if the nodes are not known."""

    unmeasured_images: int = 0
    """How many images the cost leaves out, because no node and no Event gives their size."""


def estimate(evidence: Evidence, all_starts: Sequence[Start], in_period: Sequence[Start]) -> Savings:
    cold = [start for start in in_period if start.is_cold and not start.is_ours]
    past = _Past(evidence, all_starts)
    savings = Savings()
    for start in cold:
        if past.is_on_new_node(start):
            savings.at_scale_up += start.waited
        elif past.was_foreseeable(start):
            savings.avoidable += start.waited
        else:
            savings.unforeseen += start.waited
    if evidence.nodes:
        _add_cost(savings, evidence, cold)
    return savings


class _Past:
    """Since when each node and each image has been in the cluster, as far as can still be seen."""

    def __init__(self, evidence: Evidence, starts: Sequence[Start]) -> None:
        self._created = {name: reading.node.created for name, reading in evidence.nodes.items()}
        self._first_start: dict[str, float] = {}
        first_named: dict[tuple[str, str], float] = {}

        def note(namespace: str, image: str, at: float) -> None:
            if at < first_named.get((namespace, image), math.inf):
                first_named[namespace, image] = at

        for start in starts:
            event = start.event
            self._first_start.setdefault(event.node, event.at - event.waited)
            if not start.is_ours:
                note(event.namespace, event.image, event.first_at - event.waited)
        for pod in evidence.pods.values():
            for image in pod.spec.images:
                note(pod.spec.namespace, image, pod.pod.created)
        for template in evidence.templates:
            for image in template.spec.images:
                note(template.spec.namespace, image, template.created)

        self._known_since: dict[str, float] = {}
        for (_, image), at in sorted(first_named.items(), key=lambda entry: entry[1]):
            self._known_since.setdefault(full_name(image), at)
            self._known_since.setdefault(_series(image), at)

    def is_on_new_node(self, start: Start) -> bool:
        if not self._created:
            return False  # The nodes could not be read, and the report says so.
        event = start.event
        joined = self._created.get(event.node, math.inf)
        if joined > event.at:
            # The node is gone, or another has its name. Taking this time understates the savings.
            joined = self._first_start[event.node]
        waited_for_node = start.pod is not None and start.pod.created < joined
        return waited_for_node or joined > _must_know_by(start)

    def was_foreseeable(self, start: Start) -> bool:
        """This supposes that a next version is pushed some time before it is deployed."""
        image = start.event.image
        known_since = min(self._known_since[full_name(image)], self._known_since[_series(image)])
        return known_since <= _must_know_by(start)


def _must_know_by(start: Start) -> float:
    """By when Glowplug would have had to know, in order to finish the pull in time."""
    event = start.event
    return event.at - event.waited - event.seconds - _REACTION_SECONDS


@lru_cache(maxsize=16384)
def _series(image: str) -> str:
    try:
        return series_of(image, follow="") or full_name(image)
    except BadReference:
        return image


def _add_cost(savings: Savings, evidence: Evidence, cold: Sequence[Start]) -> None:
    """Each image of a pod, for each node that could run it and lacks it. Shared layers count in full."""
    pools = _Pools(evidence)
    wanted: dict[str, set[int]] = defaultdict(set)
    for spec in {pod.spec for pod in evidence.pods.values() if not pod.pod.is_ours}:
        for image in spec.images:
            wanted[full_name(image)] |= pools.for_pod(spec.nodes)

    sizes = dict(pools.sizes)
    for start in cold:
        image = full_name(start.event.image)
        if start.event.size:
            sizes.setdefault(image, start.event.size)
        if start.pod is None:
            wanted[image] |= pools.of_node(start.event.node)

    savings.cost = 0
    for image, its_pools in wanted.items():
        lacking = sum(pools.nodes_without(image, pool) for pool in its_pools)
        savings.cost += lacking * sizes.get(image, 0)
        savings.unmeasured_images += lacking > 0 and image not in sizes


def _selected_labels(evidence: Evidence) -> list[str]:
    """The keys by which any pod chooses its nodes."""
    keys: set[str] = set()
    for pod in {reading.spec.nodes for reading in evidence.pods.values()}:
        keys.update(key for key, _ in pod.labels)
        for term in pod.terms or ():
            keys.update(requirement.key for requirement in term.expressions)
    # With this one, no two nodes would be alike.
    return sorted(keys - {_HOST_NAME})


class _Pools:
    """Trying each pod on each node would take too long, so one node stands for all that are like it."""

    def __init__(self, evidence: Evidence) -> None:
        selected_labels = _selected_labels(evidence)
        alike = defaultdict(list)
        for reading in evidence.nodes.values():
            node = reading.node
            if not node.is_never_warmed:
                taints = frozenset(taint["key"] for taint in node.taints)
                labels = tuple(node.labels.get(key) for key in selected_labels)
                alike[reading.pool, node.platform, taints, labels].append(reading)
        self._pools: list[list[NodeReading]] = list(alike.values())
        self._for_pod: dict[NodeFilter, set[int]] = {}
        self._of_node: dict[str, int] = {}
        self._holders: list[Counter[str]] = []

        self.sizes: dict[str, int] = {}
        for number, readings in enumerate(self._pools):
            holders: Counter[str] = Counter()
            for reading in readings:
                self._of_node[reading.node.name] = number
                self.sizes.update(reading.images)
                holders.update(name for name, _ in reading.images)
            self._holders.append(holders)

    def for_pod(self, pod: NodeFilter) -> set[int]:
        is_for_one_node = _HOST_NAME in dict(pod.labels) or any(term.fields for term in pod.terms or ())
        if is_for_one_node:
            return set()  # That node has its images already.
        if pod not in self._for_pod:
            examples = [readings[0].node for readings in self._pools]
            self._for_pod[pod] = {number for number, node in enumerate(examples) if node.could_run(pod, ())}
        return self._for_pod[pod]

    def of_node(self, name: str) -> set[int]:
        return {self._of_node[name]} if name in self._of_node else set()

    def nodes_without(self, image: str, pool: int) -> int:
        return len(self._pools[pool]) - self._holders[pool][image]
