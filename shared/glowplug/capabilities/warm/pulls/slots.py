"""A Demand has as many slots as its `maxParallel`. Jobs are named by slot, so no race can make more."""

from collections import Counter
from collections.abc import Sequence

from glowplug.capabilities.warm.nodes.state import NodeState
from glowplug.capabilities.warm.pulls import job
from glowplug.capabilities.warm.snapshot import Snapshot
from glowplug.reconcile.demand import Demand


class Slots:
    """Demands with the same nodes and the same `maxParallel` use one pool, named after the first."""

    def __init__(self, snapshot: Snapshot, states: Sequence[NodeState], most_to_take: int) -> None:
        self._limits: dict[Demand, int] = {}
        self._strict: set[Demand] = set()
        self._pools: dict[Demand, str] = {}
        self._free: dict[str, list[str]] = {}

        node_counts = _node_counts(states)
        pools_by_settings: dict[object, str] = {}
        for demand in snapshot.demands:
            limit = demand.policy.most_parallel(node_counts[demand])
            self._limits[demand] = limit
            can_be_reached = limit < node_counts[demand] or not snapshot.cluster.has_all_nodes
            if demand.policy.max_parallel is not None and can_be_reached:
                self._strict.add(demand)

            placement = demand.placement
            settings = (placement.nodes, str(placement.tolerations), demand.policy.max_parallel)
            if settings not in pools_by_settings:
                pools_by_settings[settings] = demand.owner
                self._free[demand.owner] = _free_names(snapshot, demand.owner, limit, most_to_take)
            self._pools[demand] = pools_by_settings[settings]

    @property
    def are_all_taken(self) -> bool:
        return not any(self._free.values())

    def pool_of(self, demand: Demand) -> str:
        return self._pools[demand]

    def is_strict(self, demand: Demand) -> bool:
        """Whether the user set a limit that can be reached. If not, its images may join any Job."""
        return demand in self._strict

    def tightness(self, demand: Demand) -> tuple[bool, int]:
        """A sort key that puts the Demand with the tightest limit first."""
        return (not self.is_strict(demand), self._limits[demand])

    def take(self, demand: Demand) -> str | None:
        """The name for a new Job, or None if the Demand has no free slot."""
        free = self._free[self.pool_of(demand)]
        return free.pop(0) if free else None


def _node_counts(states: Sequence[NodeState]) -> Counter[Demand]:
    class_sizes = Counter(state.node_class for state in states if not state.node.skip_reason)
    counts: Counter[Demand] = Counter()
    for node_class, size in class_sizes.items():
        for demand in node_class.demands:
            counts[demand] += size
    return counts


def _free_names(snapshot: Snapshot, pool: str, limit: int, most: int) -> list[str]:
    used = set()
    for pull in snapshot.cluster.pulls:
        if pull.exists and pull.spec.pool == pool:
            used.add(pull.job.target.name)
    count = min(limit - len(used), most)
    if count <= 0:
        return []
    names = [job.slot_name(pool, slot) for slot in range(len(used) + count)]
    free = [name for name in names if name not in used]
    return free[:count]
