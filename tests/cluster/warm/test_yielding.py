"""Our pulls give way to workloads, and keep no idle node alive."""

import pytest

from tests.support import warm
from tests.support.waiting import eventually
from tests.support.warm import bars, rule, said, started

pytestmark = pytest.mark.xdist_group("warm-simulated")


@pytest.fixture
def start_pod(sandbox, app):
    """Starts a workload's pod on a node, and returns its name."""
    app.push("workload")
    names = []

    def start(node, **metadata):
        names.append(warm.unique("pod"))
        container = {"name": "main", "image": app.ref("workload"), "command": ["sleep", "600"]}
        spec = {"nodeName": node, "containers": [container]}
        metadata["name"] = names[-1]
        sandbox.admin.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
        return names[-1]

    yield start
    for name in names:
        sandbox.admin.delete("Pod", name, now=True)


def test_no_pull_starts_while_a_workload_waits_for_its_image(glowplug, app, fleet, start_pod):
    app.push()
    busy = fleet.join()
    free = fleet.join()
    fleet.hold(busy)
    pod = start_pod(busy)
    glowplug.install({"warm": [rule([app.ref()], fleet.selector)]})

    assert [subject for subject, _ in started(glowplug.tick())] == [f"node/{free}"]
    assert f"{pod} gets its images first" in glowplug.cli("sync").stdout
    fleet.release(busy)
    glowplug.sync()
    assert bars(glowplug) == {app.ref(): (2, 2)}


def test_a_pod_that_never_starts_does_not_keep_its_node_cold(glowplug, app, fleet, start_pod):
    app.push()
    node = fleet.join()
    fleet.hold(node)
    start_pod(node)
    glowplug.install({"warm": [rule([app.ref()], fleet.selector)]})
    assert not started(glowplug.tick())
    glowplug.advance(181)
    assert started(glowplug.tick())


def test_a_gated_node_does_not_wait_for_its_daemon_sets(glowplug, app, fleet, start_pod):
    app.push()
    taint = f"example.com/{warm.unique('gate')}"
    node = fleet.join(taints=[{"key": taint, "effect": "NoSchedule"}])
    fleet.hold(node)
    start_pod(node)
    glowplug.install({"warm": [rule([app.ref()], fleet.selector)], "gate": {"taint": taint}})
    assert started(glowplug.tick())


def test_a_large_image_has_a_job_to_itself(glowplug, app, fleet):
    sizes = {"a": 17_000_000, "b": 17_000_000, "c": 1000, "d": 1000}
    for tag, size in sizes.items():
        app.push(tag, size=size)
    fleet.join()
    glowplug.install({"warm": [rule(map(app.ref, sizes), fleet.selector)]})
    jobs = [message for _, message in started(glowplug.sync())]
    assert [[tag for tag in sizes if app.ref(tag) in job] for job in jobs] == [["a"], ["b", "c", "d"]]


def test_karpenters_idle_nodes_are_left_alone(glowplug, app, fleet, start_pod):
    app.push()
    of_karpenter = {"karpenter.sh/nodepool": "default"}
    idle = fleet.join(labels=of_karpenter)
    in_use = fleet.join(labels=of_karpenter)
    kept = fleet.join(labels=of_karpenter | {"glowplug.dev/warm-when-idle": "true"})
    owner = {"apiVersion": "v1", "kind": "Node", "name": idle, "uid": fleet.uids[idle]}
    pods = [start_pod(idle, ownerReferences=[owner]), start_pod(in_use)]
    eventually(lambda: all(glowplug.admin.get("Pod", pod)["status"]["phase"] == "Running" for pod in pods))
    glowplug.install({"warm": [rule([app.ref()], fleet.selector)]})
    glowplug.advance(601)

    assert {subject for subject, _ in started(glowplug.sync())} == {f"node/{in_use}", f"node/{kept}"}
    assert [each["subject"] for each in said(glowplug)["Idle"]] == [f"node/{idle}"]
    with glowplug.writes() as written:
        glowplug.sync()
    assert written == []

    start_pod(idle)
    assert [subject for subject, _ in started(glowplug.sync())] == [f"node/{idle}"]
    assert not said(glowplug)
