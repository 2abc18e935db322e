"""Removes Jobs, opens gates and takes labels off; then the records. Images stay on the nodes."""

from typing import Any

from glowplug.capabilities.warm.gate import taint as marks
from glowplug.capabilities.warm.nodes.node import Node
from glowplug.capabilities.warm.records import INDEX, INDEX_NAME, KNOWN_TAGS, NAME, SHARD
from glowplug.cluster.kinds import NODE
from glowplug.cluster.query import Query
from glowplug.reconcile import jobs
from glowplug.reconcile.actions import Delete
from glowplug.reconcile.context import Context
from glowplug.reconcile.plan import Plan, Step
from glowplug.reconcile.records import Record


def teardown(ctx: Context) -> Plan:
    index = INDEX.read(ctx, INDEX_NAME)
    taints, labels = index.value.taints, index.value.labels
    steps = []
    for node in ctx.informers.parsed(Query(NODE), Node.parse) if taints or labels else ():
        if any(map(node.has_taint, taints)):
            steps.append(marks.lift(node, taints, "GateOpened", "the gate has left the configuration"))
        else:
            steps += marks.relabel(node, dict.fromkeys(labels).items())
    made = [job.target for job in jobs.read_jobs(ctx, NAME, ctx.namespace) if not job.deleting]
    made += [pod.target for pod in jobs.read_pods(ctx, NAME, ctx.namespace).get("", ())]
    steps += [Step(str(target), "Removed", [Delete(target)]) for target in made]
    records: list[Record[Any]] = [*SHARD.read_all(ctx).values(), *KNOWN_TAGS.read_all(ctx).values()]
    records += [] if steps else [index]
    steps += [Step(str(record.target), "Removed", record.delete()) for record in records if record.version]
    return Plan(steps)
