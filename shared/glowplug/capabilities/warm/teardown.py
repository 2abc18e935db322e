"""Opens gates, takes labels off, and removes Jobs, pins and records. The images stay on the nodes."""

from typing import Any

from glowplug.capabilities.warm.auto import logins
from glowplug.capabilities.warm.auto.update import other_auto_records
from glowplug.capabilities.warm.cluster_state import read_nodes
from glowplug.capabilities.warm.gate import taint
from glowplug.capabilities.warm.nodes import labels
from glowplug.capabilities.warm.records import (
    INDEX,
    INDEX_NAME,
    INDEX_SHARD,
    KNOWN_TAGS,
    NAME,
    SHARD,
    WORKLOADS,
    Index,
)
from glowplug.reconcile import jobs
from glowplug.reconcile.actions import Delete
from glowplug.reconcile.context import Context
from glowplug.reconcile.plan import Plan, Step
from glowplug.reconcile.records import Record


def teardown(ctx: Context) -> Plan:
    index = INDEX.read(ctx, INDEX_NAME)
    steps = _clean_nodes(ctx, index.value) + _remove_jobs(ctx)

    records: list[Record[Any]] = []
    records += SHARD.read_all(ctx).values()
    records += KNOWN_TAGS.read_all(ctx).values()
    records += INDEX_SHARD.read_all(ctx).values()
    records += WORKLOADS.read_all(ctx).values()
    records += other_auto_records(ctx)
    if index.value.has_secret_copies:
        steps += logins.remove_copies(logins.read_copies(ctx))
    if not steps and index.exists:
        # The index goes last, because only it knows which taints and labels are ours.
        records.append(index)
    for record in records:
        steps.append(Step(str(record.target), "Removed", record.delete()))
    return Plan(steps)


def _clean_nodes(ctx: Context, index: Index) -> list[Step]:
    if not index.taints and not index.labels:
        return []
    steps = []
    for node in read_nodes(ctx, scope=None):
        # One patch a pass: taking a label off first would make the patch of the taints conflict.
        if any(node.has_taint(key) for key in index.taints):
            steps.append(taint.lift(node, index.taints, taint.OPENED, taint.GATE_REMOVED))
        else:
            steps += labels.relabel(node, index.labels)
    return steps


def _remove_jobs(ctx: Context) -> list[Step]:
    targets = [job.target for job in jobs.read_jobs(ctx, NAME, ctx.namespace) if not job.deleting]
    # A pin has no Job either, so it is among these.
    orphaned_pods = jobs.read_pods(ctx, NAME, ctx.namespace).get("", ())
    targets += [pod.target for pod in orphaned_pods]
    return [Step(str(target), "Removed", [Delete(target)]) for target in targets]
