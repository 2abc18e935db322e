import pytest

from glowplug.cluster.errors import Forbidden
from glowplug.cluster.kinds import POD
from tests.support.warm import joined
from tests.support.workloads import pod_spec, workload
from tests.unit.warm.model import TAINT

UNSCHEDULABLE = {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]}


@pytest.fixture(autouse=True)
def slow_image(teams):
    """A new node's pull fails once, and is in its backoff."""
    teams.push("web:1")
    teams.deploy("web:1")
    teams.node("old")
    teams.run()
    teams.unpullable.add("web:1")
    teams.node(gated=True)


def pending(teams, image="example.com/app", status=UNSCHEDULABLE, **fields):
    teams.apply(workload("Pod", "shop", "waiting", pod_spec(image, **fields)) | {"status": status})


def is_held(teams):
    teams.run(joined("node"))
    return teams.is_gated()


def test_a_spare_node_is_held_until_it_is_warm(teams):
    assert is_held(teams)
    teams.unpullable.clear()
    teams.clock.sleep(20)
    assert not is_held(teams)


@pytest.mark.parametrize(
    ("fields", "holds"),
    [
        ({}, False),
        ({"resources": {"limits": {"nvidia.com/gpu": "1"}}}, False),
        ({"priority": -10}, True),
        ({"image": "registry.k8s.io/pause:3.10"}, True),
        ({"nodeSelector": {"pool": "other"}}, True),
        ({"resources": {"requests": {"cpu": "64"}}}, True),
        ({"tolerations": [{"key": TAINT, "operator": "Exists"}]}, True),
        ({"status": {"conditions": [{"type": "PodScheduled", "reason": "SchedulingGated"}]}}, True),
    ],
)
def test_it_opens_only_for_a_real_pod_that_could_run_there(teams, fields, holds):
    pending(teams, **fields)
    assert is_held(teams) == holds


@pytest.mark.parametrize("yields", [False, True])
def test_a_rule_holds_unless_it_asks_to_yield(teams, yields):
    teams.auto([teams.rule("web:1", yieldGate=yields)])
    pending(teams)
    assert is_held(teams) != yields


def test_it_opens_if_the_pods_may_not_be_read(teams):
    teams.api.errors[POD] = Forbidden("it may not list pods")
    assert not is_held(teams)


def test_another_startup_taint_does_not_make_the_node_look_unwanted(teams):
    teams.node(gated=True, taints=[{"key": "node.cilium.io/agent-not-ready", "effect": "NoExecute"}])
    teams.run(joined("node"))
    assert teams.on_nodes()["node"] == {"web:1"}
