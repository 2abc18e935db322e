"""A Demand has as many slots as its `maxParallel`. Jobs are named by slot, so no race can make more."""

from collections import Counter
from collections.abc import Sequence

from glowplug.capabilities.warm.nodes.classes import DesiredImage
from glowplug.capabilities.warm.nodes.state import NodeState
from glowplug.capabilities.warm.pulls import job
from glowplug.capabilities.warm.snapshot import Snapshot
from glowplug.reconcile.demand import Demand

_AUTO_GROUP = "auto/"  # No rule can have this name.


class Slots:
    """Hands out the free slots for one pass.

    Demands with the same nodes and the same `maxParallel` share one group of slots, named after the first.
    So do all the Demands of `auto`.
    """

    def __init__(self, snapshot: Snapshot, states: Sequence[NodeState], most_to_take: int) -> None:
        self._limits: dict[Demand, int] = {}
        self._groups: dict[Demand, str] = {}
        self._free: dict[str, list[str]] = {}

        self._limited_by_user: set[Demand] = set()
        """The Demands for which the user has set a `maxParallel` that their nodes could exceed."""

        node_counts = _node_counts(states)
        groups_by_settings: dict[object, str] = {}
        automatic = [demand for demand in snapshot.demands if demand.is_automatic]
        if automatic:
            limit = automatic[0].policy.most_parallel(sum(not state.node.skip_reason for state in states))
            self._limits = dict.fromkeys(automatic, limit)
            self._groups = dict.fromkeys(automatic, _AUTO_GROUP)
            self._free[_AUTO_GROUP] = _free_names(snapshot, _AUTO_GROUP, limit, most_to_take)

        for demand in snapshot.demands:
            if demand.is_automatic:
                continue
            limit = demand.policy.most_parallel(node_counts[demand])
            self._limits[demand] = limit
            could_be_exceeded = limit < node_counts[demand] or not snapshot.cluster.has_all_nodes
            if demand.policy.max_parallel is not None and could_be_exceeded:
                self._limited_by_user.add(demand)

            settings = (demand.placement, demand.policy.max_parallel)
            if settings not in groups_by_settings:
                groups_by_settings[settings] = demand.owner
                self._free[demand.owner] = _free_names(snapshot, demand.owner, limit, most_to_take)
            self._groups[demand] = groups_by_settings[settings]

    @property
    def are_all_taken(self) -> bool:
        return not any(self._free.values())

    def groups_for(self, images: Sequence[DesiredImage]) -> list[str]:
        """The groups whose limits apply to these images, with the lowest limit first."""
        demands = dict.fromkeys(self._limiting_demand(image) for image in images)
        return [self._groups[demand] for demand in sorted(demands, key=self._lowest_limit_first)]

    def may_pull(self, group: str, image: DesiredImage) -> bool:
        """Whether a Job in a slot of this group may pull the image."""
        demand = self._limiting_demand(image)
        if demand in self._limited_by_user:
            return self._groups[demand] == group
        return True  # No limit of the user's can be broken, and joining this Job saves the node another.

    def take(self, group: str) -> str | None:
        """The name for a new Job, or None if the group has no free slot."""
        free = self._free[group]
        return free.pop(0) if free else None

    def _limiting_demand(self, image: DesiredImage) -> Demand:
        """An image that several Demands want is held to the lowest of their limits."""
        return min(image.demands, key=self._lowest_limit_first)

    def _lowest_limit_first(self, demand: Demand) -> tuple[bool, int]:
        """A sort key. The user's limits come before all others, even if those are lower."""
        return (demand not in self._limited_by_user, self._limits[demand])


def _node_counts(states: Sequence[NodeState]) -> Counter[Demand]:
    class_sizes = Counter(state.node_class for state in states if not state.node.skip_reason)
    counts: Counter[Demand] = Counter()
    for node_class, size in class_sizes.items():
        for demand in node_class.demands:
            counts[demand] += size
    return counts


def _free_names(snapshot: Snapshot, group: str, limit: int, most: int) -> list[str]:
    used = set()
    for pull in snapshot.cluster.pulls:
        if pull.exists and pull.spec.slot_group == group:
            used.add(pull.job.target.name)
    count = min(limit - len(used), most)
    if count <= 0:
        return []
    names = [job.slot_name(group, slot) for slot in range(len(used) + count)]
    free = [name for name in names if name not in used]
    return free[:count]
