"""Compares our filter with the real scheduler, on seeded random pods and nodes."""

import os
import random

from glowplug.capabilities.warm.nodes.node import Node
from glowplug.cluster.pod_spec import node_filter
from glowplug.parallel import each
from tests.support.waiting import eventually
from tests.support.workloads import pod_spec, required, requirement, workload

SEED = int(os.environ.get("SEED", "1"))
KEYS = ("a", "b")
VALUES = ("1", "5", "10", "x", "")
EFFECTS = ("NoSchedule", "NoExecute", "PreferNoSchedule")
DEVICE = "example.com/device"


def some(dice, make, most):
    return [make() for _ in range(dice.randint(0, most))]


def random_node(dice, sandbox, pool):
    labels = {key: dice.choice(VALUES) for key in KEYS if dice.random() < 0.75}
    taints = [{"key": key, "value": dice.choice(VALUES[:2]), "effect": dice.choice(EFFECTS)} for key in KEYS]
    name = pool.join(labels=labels, taints=[taint for taint in taints if dice.random() < 0.35])
    if dice.random() < 0.5:
        devices = {DEVICE: "1000"}
        sandbox.admin.patch(
            "Node", name, {"status": {"capacity": devices, "allocatable": devices}}, None, "status"
        )
    return Node.parse(sandbox.admin.get("Node", name))


def random_expression(dice):
    operator = dice.choice(["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"])
    if operator in ("In", "NotIn"):
        return requirement(dice.choice(KEYS), operator, *dice.sample(VALUES, dice.randint(1, 3)))
    if operator in ("Gt", "Lt"):
        return requirement(dice.choice(KEYS), operator, dice.choice(["1", "5", "9"]))
    return requirement(dice.choice(KEYS), operator)


def random_term(dice, nodes):
    term = {"matchExpressions": some(dice, lambda: random_expression(dice), 2)}
    if dice.random() < 0.25:
        term["matchFields"] = [
            requirement("metadata.name", dice.choice(["In", "NotIn"]), dice.choice(nodes).name)
        ]
    return term


def random_toleration(dice):
    toleration = {"key": dice.choice(KEYS), "effect": dice.choice(["", *EFFECTS])}
    if dice.random() < 0.5:
        return toleration | {"operator": "Equal", "value": dice.choice(VALUES[:2])}
    return toleration | {"operator": "Exists", "key": dice.choice(["", *KEYS])}


def random_pod(dice, nodes, pool):
    """A request either always fits or never does, so that pods do not affect each other."""
    limits = dice.choice([{}, {}, {}, {DEVICE: "1"}, {DEVICE: "1001"}, {"cpu": "8001m"}, {"cpu": "1m"}])
    spec = pod_spec("127.0.0.1:1/none", resources={"limits": limits})
    spec["tolerations"] = pool.placement["tolerations"] + some(dice, lambda: random_toleration(dice), 3)
    spec["nodeSelector"] = {dice.choice(KEYS): dice.choice(VALUES)} if dice.random() < 0.15 else {}
    if dice.random() < 0.8:
        spec["affinity"] = required(*(random_term(dice, nodes) for _ in range(dice.randint(1, 2))))
    return spec


def test_an_image_goes_where_the_scheduler_would_put_its_pod(sandbox, team, pool):
    dice = random.Random(SEED)
    nodes = [random_node(dice, sandbox, pool) for _ in range(6)]
    specs = [random_pod(dice, nodes, pool) for _ in range(50)]

    ours = {}
    pods = []
    for number, spec in enumerate(specs):
        for node in nodes:
            name = f"pod-{number}-{node.name}"
            ours[name] = node.could_run(node_filter(spec), gate_taints=())
            # A selector for the host name makes the scheduler answer for this one node.
            selector = spec["nodeSelector"] | {"kubernetes.io/hostname": node.name}
            pods.append(workload("Pod", team.name, name, spec | {"nodeSelector": selector}))
    each(sandbox.admin.create, pods, width=4)

    def verdicts():
        found = {}
        for pod in sandbox.admin.list("Pod", team.name):
            if pod["spec"].get("nodeName") or pod["status"].get("conditions"):
                found[pod["metadata"]["name"]] = bool(pod["spec"].get("nodeName"))
        return len(found) == len(pods) and found

    assert eventually(verdicts, timeout=90) == ours
    assert 0.05 < sum(ours.values()) / len(ours) < 0.95, "too few cases of one verdict to compare"
    sandbox.admin.request("DELETE", f"/api/v1/namespaces/{team.name}/pods?gracePeriodSeconds=0")
