"""From what was observed to what must change."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from glowplug.capabilities.warm import conditions as findings
from glowplug.capabilities.warm.gate import taint as marks
from glowplug.capabilities.warm.nodes.state import NodeState, survey
from glowplug.capabilities.warm.pulls import results as verdicts
from glowplug.capabilities.warm.pulls import retries, rollout
from glowplug.capabilities.warm.pulls.job import Pull, summary
from glowplug.capabilities.warm.records import NAME, SHARD, NodeRecord, Shard, shard_name
from glowplug.capabilities.warm.snapshot import Snapshot
from glowplug.reconcile.actions import Delete
from glowplug.reconcile.metrics import Metric, Sample
from glowplug.reconcile.outcome import HORIZON, Outcome, done, waiting
from glowplug.reconcile.plan import Plan, Step

PUSH_TO_WARM = Metric(
    "glowplug_push_to_warm_seconds", "summary", "From a push event to a node having the image."
)
COLD_NODES = Metric("glowplug_cold_nodes", "gauge", "Nodes that lack an image which they should have.")

_UNWANTED_SECONDS = 10  # A Job may be a moment ahead of the index that names its images.
_PODLESS_SECONDS = 1.0


def plan(snapshot: Snapshot) -> Plan:
    standings = survey(snapshot)
    result = Plan(
        [*_save_index(snapshot), *_save_shards(snapshot, standings), *_remove_jobs(snapshot, standings)]
    )
    if result.steps:
        result.outcomes.append(waiting(NAME, "Recording", after=0))
    for owner in snapshot.awaiting_secrets:
        message = "its pull Secret is about to be written"
        result.outcomes.append(waiting(f"rule/{owner}", "AwaitingSecret", message, after=0.25))
    result += marks.plan_gate(snapshot, standings)
    result += marks.plan_labels(snapshot, standings)
    result += _roll_out(snapshot, standings)
    result.outcomes += [
        *findings.of_index(snapshot),
        *findings.of_shares(snapshot, standings),
        *_resolved(snapshot),
    ]
    for standing in standings:
        if standing.share.rules:
            result.outcomes += findings.of_node(snapshot, standing)
    if snapshot.scope is None:
        result.samples.append(COLD_NODES.of(sum(bool(s.lacking) and not s.node.skip for s in standings)))
    return result


def _roll_out(snapshot: Snapshot, standings: Sequence[NodeState]) -> Plan:
    behind = [s for s in standings if (s.lacking or s.record.doubted) and not s.node.skip]
    if snapshot.paused:
        return Plan(outcomes=[waiting(NAME, "Paused", "no pull starts", after=None)] if behind else [])
    idle = [standing for standing in behind if not standing.pulls]
    steps = list(rollout.start_jobs(snapshot, standings, idle)) if idle else []
    waits = [_next_look(pull, snapshot.now) for standing in standings for pull in standing.pulls]
    if steps:
        waits.append(_PODLESS_SECONDS)
    elif not waits and any(_is_queued(snapshot, standing) for standing in idle):
        waits.append(HORIZON)  # Nodes outside the scope hold the slots.
    return Plan(steps, [waiting(NAME, "Pulling", after=min(waits))] if waits else [])


def _is_queued(snapshot: Snapshot, standing: NodeState) -> bool:
    return bool(
        retries.next_batch(standing.record, retries.outstanding(standing, snapshot.now), snapshot.now)
    )


def _next_look(pull: Pull, now: float) -> float:
    """A change to the pod wakes the pass anyway. This is for a deadline, and for a refusal's Event."""
    return (
        max(_PODLESS_SECONDS, min(verdicts.seconds_left(pull, now), HORIZON))
        if pull.pod
        else _PODLESS_SECONDS
    )


def _save_index(snapshot: Snapshot) -> Iterator[Step]:
    index = snapshot.index
    if snapshot.scope is None:
        # A key that has left the settings is remembered for as long as a node has it.
        taints = {snapshot.gate.taint} if snapshot.gate else set()
        labels = {rule.policy.label for rule in snapshot.rules}
        index = replace(
            index,
            taints=tuple(
                k for k in index.taints if k in taints or any(n.has_taint(k) for n in snapshot.nodes)
            ),
            labels=tuple(
                k for k in index.labels if k in labels or any(k in n.labels for n in snapshot.nodes)
            ),
        )
    # The index goes first: a tag that is marked as seen is never looked at again.
    if actions := [
        *snapshot.stored.save(index),
        *(a for record, seen in snapshot.seen for a in record.save(seen)),
    ]:
        yield Step(NAME, "Indexed", actions)


def _resolved(snapshot: Snapshot) -> Iterator[Outcome]:
    """Said once, when a reference changes."""
    for ref, target in snapshot.index.targets.items():
        if not target.fault and target != snapshot.stored.value.targets.get(ref):
            yield done(ref, "Resolved", target.digest)


def _save_shards(snapshot: Snapshot, standings: Sequence[NodeState]) -> Iterator[Step]:
    changes: dict[str, dict[str, NodeRecord | None]] = {}
    samples: dict[str, list[Sample]] = {}
    for standing in standings:
        if standing.record is not standing.stored or not standing.record.has:
            record = standing.record if _is_worth_keeping(standing) else NodeRecord()
            if record != standing.stored:
                name = shard_name(standing.node.name)
                changes.setdefault(name, {})[standing.node.name] = record if record.uid else None
                samples.setdefault(name, []).extend(_delays(snapshot, standing))
    present = {node.name for node in snapshot.nodes}
    for name, shard in snapshot.shards.items():
        for gone in filter(snapshot.sees, shard.value.nodes.keys() - present):
            changes.setdefault(name, {})[gone] = None
    for name, changed in sorted(changes.items()):
        shard = snapshot.shards.get(name) or SHARD.empty(snapshot.namespace, name)
        nodes = {node: record for node, record in sorted({**shard.value.nodes, **changed}.items()) if record}
        yield Step(
            name, "Recorded", shard.save(Shard(nodes)), summary(changed), samples=samples.get(name, ())
        )


def _is_worth_keeping(standing: NodeState) -> bool:
    record = standing.record
    return bool(record.has or record.failures or record.losses or standing.pulls)


def _delays(snapshot: Snapshot, standing: NodeState) -> Iterator[Sample]:
    for wish in standing.arrived:
        pushed = snapshot.index.targets[wish.ref].pushed
        if pushed > standing.node.created and wish.token not in standing.record.losses:
            yield PUSH_TO_WARM.of(round(snapshot.now - pushed, 2))


def _remove_jobs(snapshot: Snapshot, standings: Sequence[NodeState]) -> Iterator[Step]:
    """A Job goes only once its result is stored, so that no crash loses it."""
    by_uid = {standing.node.uid: standing for standing in standings if standing.pulls}
    for pull in snapshot.pulls:
        if not pull.exists or pull.job.deleting or not snapshot.sees(pull.order.node):
            continue
        standing, delete = by_uid.get(pull.order.uid), [Delete(pull.job.target)]
        subject = f"node/{pull.order.node}"
        if standing and standing.stored.job == pull.job.target.uid:
            if pull.is_running and verdicts.seconds_left(pull, snapshot.now) > 0:
                continue  # It ends in a moment, and its deletion has no grace period.
            arrived = [ref for ref, token in pull.order.images.items() if token in standing.stored.has]
            about = standing.node.target if arrived else None
            yield Step(subject, "Pulled" if arrived else "JobRemoved", delete, summary(arrived), about)
        elif why := _why_unwanted(snapshot, standing, pull):
            yield Step(subject, "JobRemoved", delete, why)
    for pod in snapshot.orphans:
        yield Step(f"pod/{pod.name}", "PodRemoved", [Delete(pod)], "its Job has gone")


def _why_unwanted(snapshot: Snapshot, standing: NodeState | None, pull: Pull) -> str:
    if standing is None:
        return "the node has gone"
    if pull is not standing.pulls[0]:
        return "the node has another Job"
    if standing.record.job == pull.job.target.uid:
        return ""
    if snapshot.paused or standing.node.skip:
        return "Glowplug is paused" if snapshot.paused else f"the node is skipped: {standing.node.skip}"
    is_wanted = any(wish.ref in pull.order.images for wish in standing.share.wishes)
    is_settled = snapshot.now - pull.order.at > _UNWANTED_SECONDS or not standing.share.rules
    return "its images are no longer wanted" if is_settled and not is_wanted else ""
