"""Reads the cluster, and asks registries about the news."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from glowplug.capabilities.warm.images.index import Indexer
from glowplug.capabilities.warm.nodes.classes import rules_for
from glowplug.capabilities.warm.nodes.node import Node
from glowplug.capabilities.warm.pulls import results as verdicts
from glowplug.capabilities.warm.pulls.job import Pull, read_spec
from glowplug.capabilities.warm.records import INDEX, INDEX_NAME, NAME, SHARD, Index, shard_name
from glowplug.capabilities.warm.settings import WarmSettings
from glowplug.capabilities.warm.snapshot import DigestMatch, Snapshot
from glowplug.cluster.errors import Forbidden
from glowplug.cluster.kinds import NODE, ObjectRef
from glowplug.cluster.query import Query
from glowplug.errors import GlowplugError, Unavailable
from glowplug.events.triggers import Change, Push, Tick, Trigger
from glowplug.parallel import both
from glowplug.reconcile import jobs, pods
from glowplug.reconcile.context import Context
from glowplug.reconcile.demand import Demand
from glowplug.reconcile.ownership import Foreign
from glowplug.reconcile.pushes import is_about
from glowplug.registry.reference import BadReference, ImageRef

_MOST_NAMED = 8  # For more nodes than this, one list is cheaper than asking for each.


@dataclass
class _Memo:
    passes: int = 0
    asks: bool = False  # Whether this is a function's run, which may ask registries; status may not.
    absorbed: Sequence[Trigger] = ()  # News that the stored index already reflects.
    is_wide: bool = False
    awaits_secrets: bool = False
    likeness: dict[tuple[str, str, str, str], DigestMatch] = field(default_factory=dict)


def observe(ctx: Context, settings: WarmSettings) -> Snapshot:
    memo: _Memo = ctx.memo.setdefault(NAME, _Memo())
    memo.passes, memo.asks = memo.passes + 1, memo.asks or bool(ctx.pending)
    news = () if ctx.pending is memo.absorbed else ctx.pending
    if memo.awaits_secrets:
        news = (*news, Tick())
    stored = INDEX.read(ctx, INDEX_NAME)
    indexer = Indexer(ctx, settings, _with_marks(stored.value, settings), news)
    snapshot = Snapshot(
        ctx.clock(), ctx.namespace, ctx.common, settings.gate, indexer.rules, stored, indexer.index
    )
    if not news:
        snapshot = _with_cluster(ctx, snapshot, memo)
    elif _scope(ctx, snapshot) is None:  # Nothing that a registry says can widen the look.
        snapshot, _ = both(partial(_with_cluster, ctx, snapshot, memo), indexer.update)
        snapshot = replace(snapshot, rules=indexer.rules, index=indexer.index)
    else:
        indexer.update()
        snapshot = _with_cluster(ctx, replace(snapshot, rules=indexer.rules, index=indexer.index), memo)
    likeness = _compare(indexer, snapshot, memo) if memo.asks else {}
    if news or indexer.index != snapshot.index:
        classes = {
            (rules_for(node, snapshot.rules, snapshot.index.taints), node.platform) for node in snapshot.nodes
        }
        indexer.measure(
            {(ref, platform) for rules, platform in classes for rule in rules for ref in rule.images}
        )
    if news and indexer.index == stored.value and all(record.value == seen for record, seen in indexer.seen):
        memo.absorbed = news
    memo.awaits_secrets = bool(indexer.awaiting_secrets)
    return replace(
        snapshot,
        awaiting_secrets=indexer.awaiting_secrets,
        rules=indexer.rules,
        index=indexer.index,
        seen=indexer.seen,
        likeness=likeness,
        thorough=bool(news) or memo.passes == 1 or not snapshot.pulls,
        observing=ctx.clock() - snapshot.now,
        paused=ctx.paused,
        user=pods.user_id(ctx) if memo.asks and snapshot.nodes else None,
    )


def _with_marks(index: Index, settings: WarmSettings) -> Index:
    taints = {*index.taints, *([settings.gate.taint] if settings.gate else [])}
    labels = {*index.labels, *(rule.label for rule in settings.rules if rule.label)}
    return replace(index, taints=tuple(sorted(taints)), labels=tuple(sorted(labels)))


def _scope(ctx: Context, snapshot: Snapshot) -> frozenset[str] | None:
    """The nodes that the hints point to, or None for all."""
    if snapshot.index.targets.keys() != snapshot.stored.value.targets.keys():
        return None
    names = set()
    for trigger in ctx.triggers:
        if isinstance(trigger, Change) and trigger.resource == NODE.plural and trigger.name:
            names.add(trigger.name)
        elif not isinstance(trigger, Push) or any(
            is_about(trigger, ImageRef.parse(ref)) for ref in snapshot.index.targets
        ):
            return None
    return frozenset(names) if len(names) <= _MOST_NAMED else None


def _with_cluster(ctx: Context, snapshot: Snapshot, memo: _Memo) -> Snapshot:
    """Jobs are read before records, and those before nodes: each is written after the next."""
    scope, now = None if memo.is_wide else _scope(ctx, snapshot), ctx.clock()
    if scope == frozenset():
        return replace(snapshot, scope=scope)
    pulls, orphans = _read_pulls(ctx)
    if scope and memo.asks and not _have_room(snapshot.rules, pulls, scope):
        scope = None
    if scope is None:
        memo.is_wide = True
        shards, nodes = SHARD.read_all(ctx), ctx.informers.parsed(Query(NODE), Node.parse)
    else:
        shards = {name: SHARD.read(ctx, name) for name in set(map(shard_name, scope))}
        nodes = [node for name in scope for node in ctx.informers.parsed(Query(NODE, name=name), Node.parse)]
    return replace(snapshot, now=now, scope=scope, nodes=nodes, shards=shards, pulls=pulls, orphans=orphans)


def _have_room(rules: Sequence[Demand], pulls: Sequence[Pull], names: frozenset[str]) -> bool:
    """Whether these nodes can have slots without counting the others, as a percentage would need."""
    others = sum(bool(pull.order.pool) and pull.order.node not in names for pull in pulls)
    return all(others + len(names) <= rule.policy.most_parallel(len(names)) for rule in rules)


def _read_pulls(ctx: Context) -> tuple[list[Pull], list[ObjectRef]]:
    found = jobs.read_jobs(ctx, NAME, ctx.namespace)
    by_job = jobs.read_pods(ctx, NAME, ctx.namespace) if found or ctx.everything else {}
    is_overdue = any(job.target.uid not in by_job and ctx.clock() - job.created > 1 for job in found)
    refusals = jobs.read_refusals(ctx, ctx.namespace) if is_overdue else {}
    pulls = []
    for job in found:
        pod = by_job.get(job.target.uid, [None])[-1]
        pulls.append(
            Pull(job, read_spec(job.annotations), pod, "" if pod else refusals.get(job.target.uid, ""))
        )
    for action, error in jobs.refused_creates(ctx):
        if not isinstance(error, Forbidden | Foreign):  # Those are not the images' fault.
            never_made = jobs.Job(action.target, ctx.clock())
            pulls.append(
                Pull(never_made, read_spec(action.body["metadata"]["annotations"]), None, str(error))
            )
    return pulls, [pod.target for pod in by_job.get("", ())]


def _compare(indexer: Indexer, snapshot: Snapshot, memo: _Memo) -> dict[tuple[str, str, str], DigestMatch]:
    """An imageID names the content under any digest that the node knows, so a mismatch proves nothing."""
    platforms = {node.uid: node.platform for node in snapshot.nodes} if snapshot.pulls else {}
    odd = {
        (ref, container.image_id, platforms[pull.order.uid])
        for pull in snapshot.pulls
        if pull.order.uid in platforms
        for ref, container in pull.containers().items()
        if container.image_id
        and (target := snapshot.index.targets.get(ref))
        and target.digest
        and not verdicts.is_plainly(target, container, platforms[pull.order.uid])
    }
    if unknown := {
        key[0] for key in odd if (*key, snapshot.index.targets[key[0]].digest) not in memo.likeness
    }:
        indexer.check(unknown)  # Perhaps the tag has moved, and we have not been told.
    found = {}
    for ref, image_id, platform in odd:
        key = ref, image_id, platform, indexer.index.targets[ref].digest
        if key not in memo.likeness:
            memo.likeness[key] = _likeness(indexer, *key)
        found[ref, image_id, platform] = memo.likeness[key]
        if memo.likeness[key] == "unanswered":
            del memo.likeness[key]
    return found


def _likeness(indexer: Indexer, ref: str, image_id: str, platform: str, digest: str) -> DigestMatch:
    wanted, secrets = ImageRef.parse(ref).with_digest(digest), indexer.secrets()[ref]
    try:
        arrived = ImageRef.parse(image_id.rpartition("//")[2])
    except BadReference:
        return "unknown"
    # Only a registry that the configuration names is asked.
    places = [wanted.with_digest(arrived.digest), *([arrived] if arrived.host == wanted.host else [])]
    for place in dict.fromkeys(places) if arrived.digest else ():
        try:
            ours, theirs = (indexer.resolver.content(each, platform, secrets) for each in (wanted, place))
        except GlowplugError as error:
            if isinstance(error, Unavailable) and not indexer.index.targets[ref].unchecked:
                return "unanswered"
        else:
            return "same" if ours and theirs and ours.config == theirs.config else "different"
    return "unknown"
