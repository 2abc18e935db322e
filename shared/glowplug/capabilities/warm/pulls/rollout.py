"""Hands out Jobs. A rule's Jobs are named by slot, so no race can make more than its `maxParallel`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice

from glowplug.capabilities.warm.nodes.classes import DesiredImage
from glowplug.capabilities.warm.nodes.state import NodeState
from glowplug.capabilities.warm.pulls import job as pulls
from glowplug.capabilities.warm.pulls import retries
from glowplug.capabilities.warm.records import shard_name
from glowplug.capabilities.warm.snapshot import Snapshot
from glowplug.cluster.kinds import JOB
from glowplug.reconcile.actions import Create
from glowplug.reconcile.demand import Demand
from glowplug.reconcile.plan import Step

_MOST_IMAGES = 100  # In one pod.
_MOST_AT_ONCE = 100  # New Jobs in one pass, whose bodies are all in memory.
_PACE_SECONDS = 15


class _Slots:
    def __init__(self, snapshot: Snapshot, standings: Sequence[NodeState]) -> None:
        alike = Counter(standing.share for standing in standings if not standing.node.skip)
        nodes = {rule: sum(n for share, n in alike.items() if rule in share.rules) for rule in snapshot.rules}
        self.cap = {rule: rule.policy.most_parallel(nodes[rule]) for rule in snapshot.rules}
        # A cap that was not asked for, or that cannot be reached, lets its images ride in another rule's Job.
        self.is_strict = {
            rule: rule.policy.max_parallel is not None
            and (snapshot.scope is not None or self.cap[rule] < nodes[rule])
            for rule in snapshot.rules
        }
        first: dict[object, Demand] = {}
        self.pool = {rule: first.setdefault(_likeness(rule), rule).owner for rule in snapshot.rules}
        self._free = {self.pool[rule]: self._unused(snapshot, rule) for rule in first.values()}

    def tightest(self, rules: Sequence[Demand]) -> Demand:
        return min(rules, key=self.rank)

    def rank(self, rule: Demand) -> tuple[bool, int]:
        return not self.is_strict[rule], self.cap[rule]

    def take(self, rule: Demand) -> str | None:
        free = self._free[self.pool[rule]]
        return free.pop() if free else None

    @property
    def are_left(self) -> bool:
        return any(self._free.values())

    def _unused(self, snapshot: Snapshot, rule: Demand) -> list[str]:
        used = {
            pull.job.target.name for pull in snapshot.pulls if pull.exists and pull.order.pool == rule.owner
        }
        room = min(self.cap[rule] - len(used), _MOST_AT_ONCE)
        names = (pulls.slot_name(rule.owner, slot) for slot in range(len(used) + room))
        return [name for name in names if name not in used][: max(room, 0)][::-1]


def _likeness(rule: Demand) -> object:
    """Rules with the same nodes and the same cap share their slots, and so their Jobs."""
    return rule.placement.nodes, rule.policy.max_parallel, str(rule.placement.tolerations)


def start_jobs(
    snapshot: Snapshot, standings: Sequence[NodeState], idle: Sequence[NodeState]
) -> Iterator[Step]:
    """`idle` are the nodes that have something outstanding, and no Job."""
    gated = [(standing, batch) for standing in idle if (batch := _for_gate(snapshot, standing))]
    for standing, batch in gated[: _room(snapshot, standings, gated=True)]:
        yield _start(snapshot, standing, pulls.gate_name(standing.node), "", batch)
    names = {standing.node.name for standing, _ in gated}
    others = [standing for standing in idle if standing.node.name not in names]
    yield from islice(_in_slots(snapshot, standings, others), _room(snapshot, standings, gated=False))


def _room(snapshot: Snapshot, standings: Sequence[NodeState], gated: bool) -> int:
    """A stock Job controller serves a few Jobs a second, and more would only wait ahead of other people's.

    So Jobs without a pod are limited to one pass's worth, or to as many as have lately ended. Those of gated
    nodes are counted apart, so that no rollout holds them up.
    """
    ended = sum(snapshot.now - standing.stored.pulled < _PACE_SECONDS for standing in standings)
    podless = [pull for pull in snapshot.pulls if pull.exists and not (pull.pod or pull.refusal)]
    room = max(_MOST_AT_ONCE, ended) - sum(gated != bool(pull.order.pool) for pull in podless)
    return max(0, min(room, _MOST_AT_ONCE))


def _for_gate(snapshot: Snapshot, standing: NodeState) -> list[DesiredImage]:
    if not (snapshot.gate and standing.node.has_taint(snapshot.gate.taint)):
        return []
    wishes = retries.outstanding(standing, snapshot.now)
    needed = [wish for wish in wishes if any(rule.policy.hold_gate for rule in wish.rules)]
    return retries.next_batch(standing.record, needed, snapshot.now)


def _in_slots(
    snapshot: Snapshot, standings: Sequence[NodeState], idle: Sequence[NodeState]
) -> Iterator[Step]:
    slots = _Slots(snapshot, standings)
    if not slots.are_left:
        return
    # Nodes that have failed go last. The others go shard by shard, so a wave's results take few writes.
    for standing in sorted(
        idle, key=lambda s: (bool(s.record.failures), shard_name(s.node.name), s.node.name)
    ):
        batch = retries.next_batch(standing.record, retries.outstanding(standing, snapshot.now), snapshot.now)
        if step := _in_slot(snapshot, slots, standing, batch):
            yield step
            if not slots.are_left:
                return


def _in_slot(
    snapshot: Snapshot, slots: _Slots, standing: NodeState, batch: list[DesiredImage]
) -> Step | None:
    owners = {wish.token: slots.tightest(wish.rules) for wish in batch}
    for rule in sorted(dict.fromkeys(owners.values()), key=slots.rank):
        if name := slots.take(rule):
            pool = slots.pool[rule]
            riders = [
                w
                for w in batch
                if slots.pool[owners[w.token]] == pool or not slots.is_strict[owners[w.token]]
            ]
            return _start(snapshot, standing, name, pool, riders)
    return None


def _start(snapshot: Snapshot, standing: NodeState, name: str, pool: str, batch: list[DesiredImage]) -> Step:
    node, batch = standing.node, batch[:_MOST_IMAGES]
    rules = [rule for wish in batch for rule in wish.rules]
    seconds = pulls.seconds_for(max(rule.policy.timeout for rule in rules), [wish.size for wish in batch])
    order = pulls.PullSpec(
        node.name,
        node.uid,
        pool,
        round(snapshot.now + snapshot.observing, 1),
        seconds,
        {wish.ref: wish.token for wish in batch},
    )
    secrets = [secret for rule in rules for secret in rule.credentials.pull_secrets]
    body = pulls.job(snapshot.namespace, name, order, snapshot.common, secrets, snapshot.user)
    return Step(node.subject, "Pulling", [Create(JOB, body)], pulls.summary(order.images))
