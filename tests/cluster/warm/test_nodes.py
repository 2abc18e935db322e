"""Which nodes are warmed, and how many at once."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from glowplug.capabilities.warm.records import shard_name
from glowplug.manager.dispatcher import Dispatcher
from tests.support import warm
from tests.support.waiting import eventually
from tests.support.warm import bars, failures, rule, said, started

pytestmark = pytest.mark.xdist_group("warm-simulated")


def test_unfit_nodes_are_skipped_with_their_reason_and_tainted_pools_are_warmed(glowplug, app, fleet):
    app.registry.push_index(app.name, "latest", [app.push(None)])
    leaving = {"key": "ToBeDeletedByClusterAutoscaler", "effect": "NoSchedule"}
    expected = {
        "Cordoned": fleet.join(spec={"unschedulable": True}),
        "NotReady": fleet.join(ready=False),
        "ScalingIn": fleet.join(taints=[leaving]),
        "DiskPressure": fleet.join(),
        "Windows": fleet.join(labels={"kubernetes.io/os": "windows"}),
        "Fargate": fleet.join(labels={"eks.amazonaws.com/compute-type": "fargate"}),
        "VirtualNode": fleet.join(labels={"type": "virtual-kubelet"}),
        "OtherPlatform": fleet.join(labels={"kubernetes.io/arch": "s390x"}),
    }
    conditions = [{"type": "Ready", "status": "True"}, {"type": "DiskPressure", "status": "True"}]
    glowplug.admin.patch(
        "Node", expected["DiskPressure"], {"status": {"conditions": conditions}}, subresource="status"
    )
    gpu = fleet.join(taints=[{"key": "nvidia.com/gpu", "effect": "NoExecute"}])
    glowplug.install({"warm": [rule([app.ref()], fleet.selector), rule([app.ref()], "no=such", "idle")]})
    glowplug.advance(3600)  # None of them has just joined.

    assert [subject for subject, _ in started(glowplug.sync())] == [f"node/{gpu}"]
    told = {reason: outcomes[0]["subject"] for reason, outcomes in said(glowplug).items()}
    assert told == {reason: f"node/{name}" for reason, name in expected.items()} | {
        "NoMatchingNodes": "rule/idle"
    }
    assert bars(glowplug) == {app.ref(): (1, 1)}


def test_a_node_that_is_not_ready_yet_is_waited_for(glowplug, app, fleet):
    app.push()
    glowplug.install({"warm": [rule([app.ref()], fleet.selector)]}).sync()
    name = fleet.join(ready=False)
    with warm.in_background(lambda: glowplug.handle(warm.joined(name))):
        eventually(lambda: glowplug.admin.get("ConfigMap", "glowplug-chain-warm", glowplug.namespace))
        assert "Joining" in said(glowplug)
        fleet.set_ready(name)
    assert bars(glowplug) == {app.ref(): (1, 1)}


def job_names(sandbox, mark, glowplug):
    """How many names its Jobs had. No two Jobs can have one name at once."""
    made = [event for event in sandbox.audit.writes_since(mark, glowplug.user) if event["verb"] == "create"]
    return len({e["objectRef"]["name"] for e in made if e["objectRef"]["resource"] == "jobs"})


@pytest.mark.parametrize(("cap", "slots"), [(3, 3), ("25%", 3)])
def test_max_parallel_holds_under_twenty_events_and_waves_need_no_tick(glowplug, sandbox, app, cap, slots):
    pool = warm.unique()
    with sandbox.simulated_nodes(13, labels={"pool": pool}):
        glowplug.install({"warm": [rule([app.ref()], f"pool={pool}", maxParallel=cap)]}).tick()
        app.push()
        mark, queue = sandbox.audit.mark(), []
        dispatcher = Dispatcher(glowplug.connection, queue.append)
        with ThreadPoolExecutor(20) as threads:
            list(threads.map(lambda _: dispatcher.handle("push", [app.event()]), range(20)))
            while queue:
                batch, queue[:] = list(queue), []
                list(threads.map(lambda resume: dispatcher.handle("tick", [resume]), batch))
        assert bars(glowplug) == {app.ref(): (13, 13)}
        assert job_names(sandbox, mark, glowplug) == slots
        assert not warm.jobs(glowplug)


def test_a_stuck_node_gives_up_its_slot(glowplug, app, fleet):
    app.push()
    names = [fleet.join() for _ in range(3)]
    glowplug.install({"warm": [rule([app.ref()], fleet.selector, maxParallel=1)]})
    first = min(names, key=lambda name: (shard_name(name), name))
    with fleet.paused(first):
        assert [subject for subject, _ in started(glowplug.tick())] == [f"node/{first}"]
        glowplug.advance(61)
        glowplug.tick()
        assert said(glowplug)["NodeStuck"][0]["subject"] == f"node/{first}"
        eventually(lambda: glowplug.tick() is None or bars(glowplug) == {app.ref(): (2, 3)})
    glowplug.advance(61)
    eventually(lambda: glowplug.sync() is None or bars(glowplug) == {app.ref(): (3, 3)})


def is_listed(glowplug, node, ref):
    images = glowplug.admin.get("Node", node)["status"].get("images", [])
    return any(ref in image["names"] for image in images)


def test_a_collected_image_is_pulled_again_but_not_for_ever(glowplug, app, fleet):
    app.push()
    name = fleet.join(images=3)
    glowplug.install({"warm": [rule([app.ref()], fleet.selector)]}).sync()
    pulls = []
    for _ in range(4):
        eventually(lambda: is_listed(glowplug, name, app.ref()) or len(pulls) == 3)
        fleet.collect(name, app.ref())
        eventually(lambda: not is_listed(glowplug, name, app.ref()))
        glowplug.advance(60)
        pulls.append(len(started(glowplug.sync())))
    assert pulls == [1, 1, 0, 0]
    assert "KeepsBeingCollected" in said(glowplug) and bars(glowplug) == {app.ref(): (0, 1)}


def test_a_node_replaced_under_the_same_name_gets_everything_again(glowplug, app, fleet):
    app.push()
    name = fleet.join()
    glowplug.install({"warm": [rule([app.ref()], fleet.selector)]}).sync()
    fleet.remove(name)
    fleet.add(name)
    assert bars(glowplug) == {app.ref(): (0, 1)}
    assert len(started(glowplug.sync())) == 1


def test_a_node_with_over_fifty_images_gets_a_job_only_when_a_refresh_is_due(glowplug, app, fleet):
    app.push()
    fleet.join(images=60)
    glowplug.install({"warm": [rule([app.ref()], fleet.selector)]}).sync()
    glowplug.advance(3600)
    with glowplug.writes() as written:
        glowplug.sync()
    assert written == []
    glowplug.advance(86400)
    assert [len(started(glowplug.sync())) for _ in range(2)] == [1, 0]


def test_what_would_not_fit_is_reported_and_left(glowplug, app, fleet):
    app.push("small"), app.push("large", size=400_000), app.push("over", size=50_000)
    name = fleet.join()
    glowplug.admin.patch(
        "Node", name, {"status": {"capacity": {"ephemeral-storage": "1Mi"}}}, subresource="status"
    )
    rules = [
        rule([app.ref("large"), app.ref("small")], fleet.selector),
        rule([app.ref("over")], fleet.selector, "budget", maxBytes="10k"),
    ]
    outcomes = glowplug.install({"warm": rules}).sync()
    assert failures(outcomes) == {(app.ref("large"), "TooLarge"), (app.ref("over"), "TooLarge")}
    assert started(outcomes) == [(f"node/{name}", app.ref("small"))]
