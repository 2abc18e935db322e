"""Where each node stands: what belongs on it, what it has, and what its Job has shown."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from glowplug.capabilities.warm.nodes.classes import DesiredImage, NodeClass, rules_for, share_of
from glowplug.capabilities.warm.nodes.node import Node
from glowplug.capabilities.warm.pulls import results as verdicts
from glowplug.capabilities.warm.pulls.job import Pull
from glowplug.capabilities.warm.records import NodeRecord
from glowplug.capabilities.warm.snapshot import Snapshot
from glowplug.reconcile.backoff import Failure

LOSS_SECONDS = 86400  # For so long a collected image is remembered.

_LAG_SECONDS = 50  # node.status.images is up to 30 s old when it is read, and is reported every 10 s.
_NOTHING = NodeRecord()


@dataclass(slots=True)
class NodeState:
    node: Node
    share: NodeClass
    stored: NodeRecord
    record: NodeRecord  # As it should be.
    pulls: Sequence[Pull] = ()  # Oldest first. Only a race makes more than one.
    arrived: list[DesiredImage] = field(default_factory=list)  # In this pass.

    @property
    def lacking(self) -> list[DesiredImage]:
        return self.share.lacking(self.record.has)


def survey(snapshot: Snapshot) -> list[NodeState]:
    records = {
        name: record for shard in snapshot.shards.values() for name, record in shard.value.nodes.items()
    }
    pulls = defaultdict(list)
    for pull in sorted(snapshot.pulls, key=lambda pull: (pull.job.created, pull.job.target.name)):
        pulls[pull.order.uid].append(pull)
    shares: dict[object, NodeClass] = {}
    tidier = _Tidier(snapshot)
    standings = []
    for node in snapshot.nodes:
        rules = rules_for(node, snapshot.rules, snapshot.index.taints)
        if (key := (rules, node.platform, node.disk)) not in shares:
            shares[key] = share_of(rules, snapshot.index, node.platform, node.disk)
        stored = records.get(node.name, _NOTHING)
        # A node that was replaced under the same name starts with nothing.
        record = stored if stored.uid == node.uid else _NOTHING
        standing = NodeState(node, shares[key], stored, record, pulls.get(node.uid, ()))
        if standing.pulls:
            _count_job(snapshot, standing)
        elif snapshot.thorough and record.has and not node.skip:
            _weigh_listing(snapshot, standing)
        if standing.record is not stored or (snapshot.thorough and not standing.lacking):
            standing.record = tidier.tidied(standing.record)
        standings.append(standing)
    return standings


def _count_job(snapshot: Snapshot, standing: NodeState) -> None:
    pull, node = standing.pulls[0], standing.node
    if pull.job.deleting or (pull.exists and pull.job.target.uid == standing.record.job):
        return
    if (found := verdicts.judge(snapshot, node, pull)) is not None:
        lacked = standing.lacking
        standing.record = verdicts.recorded(replace(standing.record, uid=node.uid), pull, found, snapshot.now)
        if crowded_out := [token for token, verdict in found.items() if verdict.reason in verdicts.NO_ROOM]:
            standing.record = _with_losses(standing.record, crowded_out, snapshot.now)
        standing.arrived = [wish for wish in lacked if wish.token in found and not found[wish.token].reason]


def _weigh_listing(snapshot: Snapshot, standing: NodeState) -> None:
    """Notes what the kubelet has collected, and now and then doubts what its list cannot show."""
    record, listing, now = standing.record, standing.node.listing, snapshot.now
    if now - record.pulled < _LAG_SECONDS:
        return
    listed = set(listing.names)
    unsure = [
        w
        for w in standing.share.wishes
        if w.listed_as not in listed or w.unchecked or w.token in record.caveats
    ]
    has = set(record.has.split()) if unsure else set()
    lost, doubted, due = set(), set(), {}
    for wish in unsure:
        if wish.token not in has:
            continue
        caveat, is_listed = record.caveats.get(wish.token), wish.listed_as in listed
        refresh = round(min(rule.policy.refresh for rule in wish.rules))
        # A registry that misses one check must not start a pull on every node.
        since = max(
            record.refreshed.get(refresh, record.began), wish.unchecked if is_listed and not caveat else 0
        )
        if not is_listed and caveat != verdicts.REWRITTEN and listing.would_show(wish.size):
            lost.add(wish.token)
        elif now - since >= refresh:
            doubted.add(wish.token)
            due[refresh] = round(now)
    if lost:
        record = _with_losses(replace(record, has=" ".join(sorted(has - lost))), lost, now)
    if doubted:
        doubted.update(record.doubted.split())
        record = replace(record, doubted=" ".join(sorted(doubted)), refreshed={**record.refreshed, **due})
    standing.record = record


def _with_losses(record: NodeRecord, tokens: Collection[str], now: float) -> NodeRecord:
    recent = {token: loss for token, loss in record.losses.items() if now - loss.at < LOSS_SECONDS}
    losses = {token: Failure.following(recent.get(token), "Lost", "", now) for token in tokens}
    return replace(record, losses=recent | losses)


class _Tidier:
    """Drops from records what is no longer wanted anywhere."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._wanted = {target.token(ref) for ref, target in snapshot.index.targets.items()}
        self._kept: dict[str, str] = {}

    def tidied(self, record: NodeRecord) -> NodeRecord:
        has, wanted = self._keep(record.has), self._wanted
        if has == record.has and not (record.doubted or record.failures or record.losses or record.caveats):
            return record if has or record.job else _NOTHING
        return replace(
            record,
            has=has,
            doubted=" ".join(token for token in record.doubted.split() if token in has),
            failures={token: failure for token, failure in record.failures.items() if token in wanted},
            losses={token: loss for token, loss in record.losses.items() if token in wanted},
            caveats={token: caveat for token, caveat in record.caveats.items() if token in has},
        )

    def _keep(self, tokens: str) -> str:
        if tokens not in self._kept:
            self._kept[tokens] = " ".join(token for token in tokens.split() if token in self._wanted)
        return self._kept[tokens]
