"""Reads the history and the kubelets' Events. It reads pods and nodes only for the Events that are new."""

from collections.abc import Sequence

from glowplug.capabilities.report.counting import Counted
from glowplug.capabilities.report.records import HISTORY, HISTORY_NAME
from glowplug.capabilities.report.snapshot import Snapshot
from glowplug.cluster.kinds import NODE, POD, Json
from glowplug.cluster.node_pools import pool_name
from glowplug.cluster.query import Query
from glowplug.parallel import each
from glowplug.reconcile.context import Context
from glowplug.reconcile.starts import events
from glowplug.reconcile.starts.classify import classify
from glowplug.reconcile.starts.events import PulledEvent
from glowplug.reconcile.starts.pods import Pod

_MOST_NAMED_PODS = 500  # For more pods than this, listing them all is cheaper.


def observe(ctx: Context) -> Snapshot:
    # The record comes first. If another invocation then counts Events that our list lacks, our save fails.
    history = HISTORY.read(ctx, HISTORY_NAME)
    now = ctx.clock()
    if not ctx.mode.writes:
        return Snapshot(now, history)

    all_events = list(filter(None, ctx.cluster.parsed(events.QUERY, events.parse)))
    counted = Counted.in_history(history.value, all_events, now)
    new_events = [event for event in all_events if counted.starts_of(event) < event.count]
    if not new_events:
        return Snapshot(now, history, all_events)

    # An Event that says "already present" is clear without its pod.
    pods = _read_pods(ctx, [event for event in new_events if event.asked_registry])
    new_starts = counted.take_new(classify(all_events, pods, ctx.namespace))
    has_cold_starts = any(start.is_cold and not start.is_ours for start in new_starts)
    pools = dict(ctx.cluster.parsed(Query(NODE, metadata_only=True), _pool)) if has_cold_starts else {}
    return Snapshot(now, history, all_events, new_starts, pools)


def _read_pods(ctx: Context, pulls: Sequence[PulledEvent]) -> dict[str, Pod]:
    def get(name: tuple[str, str]) -> Pod | None:
        body = ctx.cluster.get(POD, *name)
        return Pod.parse(body) if body else None

    # Anyone may write anything as the name of an Event's object, and no pod has a name like these.
    names = {(event.namespace, event.pod_name) for event in pulls if _may_be_pod_name(event.pod_name)}
    if len(names) > _MOST_NAMED_PODS:
        return {pod.uid: pod for pod in ctx.cluster.parsed(Query(POD), Pod.parse)}
    return {pod.uid: pod for pod in each(get, names) if pod}


def _may_be_pod_name(name: str) -> bool:
    return len(name) <= 253 and name.replace("-", "").replace(".", "").isalnum()


def _pool(node: Json) -> tuple[str, str]:
    metadata = node["metadata"]
    return metadata["name"], pool_name(metadata.get("labels") or {})
