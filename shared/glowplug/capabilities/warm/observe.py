"""Makes the Snapshot: reads the index and the cluster, and then asks the registries."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from glowplug.capabilities.warm.backlog import Backlog
from glowplug.capabilities.warm.cluster_state import read_cluster, read_nodes, scope_of
from glowplug.capabilities.warm.demand.capabilities import SecretWait
from glowplug.capabilities.warm.demand.collect import Wanted, all_demands
from glowplug.capabilities.warm.gate import taint
from glowplug.capabilities.warm.images import store
from glowplug.capabilities.warm.images.budget import Budget
from glowplug.capabilities.warm.images.check import Absences, ImageCheck
from glowplug.capabilities.warm.images.index import Indexer
from glowplug.capabilities.warm.images.resolver import Resolver, logins_of
from glowplug.capabilities.warm.images.schedule import pushes_about
from glowplug.capabilities.warm.images.store import StoredIndex
from glowplug.capabilities.warm.records import INDEX_SHARD, Index
from glowplug.capabilities.warm.refresh import Refresh, read_demands, refresh
from glowplug.capabilities.warm.settings import WarmSettings
from glowplug.capabilities.warm.snapshot import ClusterState, Snapshot
from glowplug.errors import GlowplugError, OutOfTime
from glowplug.events.triggers import Push, Trigger
from glowplug.parallel import both
from glowplug.reconcile import pods
from glowplug.reconcile.context import Context
from glowplug.reconcile.demand import Demand
from glowplug.registry.reference import ImageRef


@dataclass
class _Passes:
    """What the earlier passes of this invocation did."""

    count: int = 0

    overdue_nodes: set[str] = field(default_factory=set)
    """The UIDs of the nodes whose gates have had a pass to themselves."""


def observe(ctx: Context, settings: WarmSettings) -> Snapshot:
    try:
        return _observe(ctx, settings)
    except GlowplugError as error:
        if not settings.gate or not ctx.mode.writes:
            raise
        # Whatever is wrong with our records, no node may stay gated past its timeout.
        scope = scope_of(ctx.triggers, ()) or None
        gated = [node for node in read_nodes(ctx, scope) if node.has_taint(settings.gate.taint)]
        if not gated:
            raise
        stored = StoredIndex.empty(ctx.namespace)
        return replace(_snapshot(ctx, settings, ctx.clock(), ClusterState(scope, gated), stored), error=error)


def _observe(ctx: Context, settings: WarmSettings) -> Snapshot:
    stored = StoredIndex.read(ctx)
    demands = all_demands(settings, stored.value)
    backlog = ctx.cache.get(Backlog)
    triggers = backlog.begin_pass(ctx, stored.value) if ctx.mode.asks_outside else []

    now = ctx.clock()
    budget = Budget(ctx)
    resolver = Resolver(ctx, budget.finish_by)
    read = partial(read_cluster, ctx, [*ctx.triggers, *triggers], demands)
    pushes = [trigger for trigger in triggers if isinstance(trigger, Push)]
    if pushes and not settings.gate:
        cluster, _ = both(read, partial(_prefetch, resolver, stored.value, demands, pushes, now))
    else:
        cluster = read()

    snapshot = _snapshot(ctx, settings, now, cluster, stored)
    learnt = _ask_registries(ctx, settings, snapshot, triggers, resolver, budget)
    index = _with_node_keys(learnt.index, settings, cluster)
    if store.has_outgrown_root(index):
        index = replace(index, is_sharded=True)
        # An interrupted pass may have left shards, and overwriting them takes their versions.
        stored = replace(stored, shards=INDEX_SHARD.read_all(ctx))
    backlog.end_pass(index, learnt.unhandled)

    passes = ctx.cache.get(_Passes)
    passes.count += 1
    return replace(
        snapshot,
        stored=stored,
        index=index,
        demands=demands if index == stored.value else all_demands(settings, index),
        tags_updates=learnt.tags_updates,
        digest_matches=learnt.digest_matches,
        awaiting_secrets=ctx.cache.get(SecretWait).owners,
        has_more_to_check=not learnt.is_complete,
        check_image_lists=bool(triggers) or passes.count == 1 or not cluster.pulls,
        registry_seconds=ctx.clock() - now,
        user=pods.user_id(ctx) if ctx.mode.asks_outside and cluster.nodes else None,
    )


def _snapshot(
    ctx: Context, settings: WarmSettings, now: float, cluster: ClusterState, stored: StoredIndex
) -> Snapshot:
    return Snapshot(
        now=now,
        namespace=ctx.namespace,
        common=ctx.common,
        gate=settings.gate,
        cluster=cluster,
        stored=stored,
        index=stored.value,
        paused=ctx.paused,
    )


def _prefetch(
    resolver: Resolver, index: Index, demands: Sequence[Demand], pushes: Sequence[Push], now: float
) -> None:
    """Asks about a pushed image while the cluster is being read. The Resolver keeps the answers."""
    wanted = Wanted.by(demands)
    pushed = [ref for ref in pushes_about(wanted.images, pushes) if ref in index.images]
    if len(pushed) != 1:
        return  # Several are checked side by side, once the cluster has been read.
    ref = pushed[0]
    check = ImageCheck(ImageRef.parse(ref), index.images[ref], logins_of(wanted.images[ref]), now)
    with suppress(OutOfTime):
        check.run(resolver, Absences())


def _ask_registries(
    ctx: Context,
    settings: WarmSettings,
    snapshot: Snapshot,
    triggers: Sequence[Trigger],
    resolver: Resolver,
    budget: Budget,
) -> Refresh:
    cluster = snapshot.cluster
    if not ctx.mode.asks_outside or cluster.scope == frozenset():
        return Refresh(snapshot.index)

    if ctx.mode.writes and _has_newly_overdue_nodes(ctx, snapshot):
        # Lifting their taints must not wait for a registry, so the questions move to the next pass.
        return Refresh(snapshot.index, unhandled=triggers, is_complete=False)
    budget.begin(taint.seconds_to_next_timeout(snapshot))

    index = read_demands(ctx, settings, snapshot.index, triggers)
    index = _with_node_keys(index, settings, cluster)
    indexer = Indexer(ctx, settings, index, cluster.nodes, resolver, budget)
    return refresh(ctx, settings, indexer, cluster, triggers)


def _has_newly_overdue_nodes(ctx: Context, snapshot: Snapshot) -> bool:
    """A node counts only once, so that a taint which we may not lift does not stop all checks."""
    passes = ctx.cache.get(_Passes)
    overdue = {node.uid for node in taint.overdue_nodes(snapshot)}
    newly_overdue = overdue - passes.overdue_nodes
    passes.overdue_nodes |= overdue
    return bool(newly_overdue)


def _with_node_keys(index: Index, settings: WarmSettings, cluster: ClusterState) -> Index:
    """Notes the taint and labels in the settings. A key that has left them stays until no node has it."""
    taints = {settings.gate.taint} if settings.gate else set()
    for key in set(index.taints) - taints:
        if not cluster.has_all_nodes or any(node.has_taint(key) for node in cluster.nodes):
            taints.add(key)

    labels = {rule.label for rule in settings.rules if rule.label}
    for key in set(index.labels) - labels:
        if not cluster.has_all_nodes or any(key in node.labels for node in cluster.nodes):
            labels.add(key)
    return replace(index, taints=tuple(sorted(taints)), labels=tuple(sorted(labels)))
