"""Pins: finished pods, which keep a kubelet from collecting their images."""

import pytest

from tests.support import warm
from tests.support.front import front
from tests.support.waiting import eventually
from tests.support.warm import failures, rule, said

pytestmark = pytest.mark.xdist_group("warm-simulated")


def pins(glowplug):
    """From each pin's UID to its node, its phase and its images."""
    found = {}
    for pod in glowplug.admin.list("Pod", glowplug.namespace, "glowplug.dev/pin"):
        images = [container["image"] for container in pod["spec"]["containers"][1:]]
        found[pod["metadata"]["uid"]] = (pod["spec"]["nodeName"], pod["status"]["phase"], images)
    return found


def until_pinned(glowplug, node, images):
    assert not failures(glowplug.sync())
    eventually(lambda: list(pins(glowplug).values()) == [(node, "Succeeded", images)])
    return set(pins(glowplug))


def test_a_pin_follows_its_images_and_goes_with_its_rule(glowplug, app, fleet):
    app.push()
    app.push("loose")
    node = fleet.join()
    loose = rule([app.ref("loose")], fleet.selector, "loose")
    glowplug.install({"warm": [rule([app.ref()], fleet.selector, pin=True), loose]})
    first = until_pinned(glowplug, node, [app.ref()])
    with glowplug.writes() as written:
        glowplug.sync()
    assert written == []

    app.push()
    second = until_pinned(glowplug, node, [app.ref()])
    assert second != first

    glowplug.sandbox.kubectl("-n", glowplug.namespace, "delete", "pods", "-l", "glowplug.dev/pin")
    assert until_pinned(glowplug, node, [app.ref()]) != second

    # The narrower RBAC comes in the same step.
    glowplug.install({"warm": [loose]})
    assert not failures(glowplug.sync())
    eventually(lambda: not pins(glowplug))


def test_a_pin_blocks_no_drain_and_leaves_a_full_disk(glowplug, app, fleet):
    app.push()
    drained = fleet.join()
    full = fleet.join()
    glowplug.install({"warm": [rule([app.ref()], fleet.selector, pin=True)]}).sync()
    eventually(lambda: [phase for _, phase, _ in pins(glowplug).values()] == ["Succeeded"] * 2)

    glowplug.sandbox.kubectl("drain", drained, "--timeout=30s")
    conditions = [{"type": "Ready", "status": "True"}, {"type": "DiskPressure", "status": "True"}]
    glowplug.admin.patch("Node", full, {"status": {"conditions": conditions}}, subresource="status")
    glowplug.sync()
    eventually(lambda: not pins(glowplug))


def test_a_pin_that_does_not_start_is_reported_and_made_again(glowplug, app, fleet):
    app.push()
    node = fleet.join()
    glowplug.install({"warm": [rule([app.ref()], fleet.selector)]}).sync()
    glowplug.install({"warm": [rule([app.ref()], fleet.selector, pin=True)]})
    with fleet.paused(node):
        glowplug.tick()
        stuck = set(pins(glowplug))
        glowplug.advance(200)
        assert [each["subject"] for each in said(glowplug)["PinFailed"]] == [f"node/{node}"]
        glowplug.advance(900)
        glowplug.tick()
        eventually(lambda: stuck.isdisjoint(pins(glowplug)))


def test_a_refused_pin_is_reported_without_a_wait(glowplug, app, fleet):
    app.push()
    node = fleet.join()
    glowplug.install({"warm": [rule([app.ref()], fleet.selector)]})
    glowplug.configure({"warm": [rule([app.ref()], fleet.selector, pin=True)]})
    assert failures(glowplug.sync(timeout=60)) == {(f"node/{node}", "Forbidden")}


def test_the_old_pin_stays_while_the_new_version_cannot_be_pulled(glowplug, sandbox, fleet):
    with front(sandbox.registry) as registry:
        app = warm.App(registry)
        app.push()
        node = fleet.join()
        glowplug.install({"warm": [rule([app.ref()], fleet.selector, pin=True)]})
        first = until_pinned(glowplug, node, [app.ref()])
        app.push()
        registry.for_nodes = 403
        assert failures(glowplug.sync()) == {(f"node/{node}", "ErrImagePull")}
        assert set(pins(glowplug)) == first


def test_an_idle_node_of_karpenters_gets_no_new_pin(glowplug, app, fleet):
    app.push()
    node = fleet.join(labels={"karpenter.sh/nodepool": "default"})
    glowplug.install({"warm": [rule([app.ref()], fleet.selector, pin=True)]})
    until_pinned(glowplug, node, [app.ref()])
    glowplug.sandbox.kubectl("-n", glowplug.namespace, "delete", "pods", "-l", "glowplug.dev/pin")
    glowplug.advance(601)
    glowplug.sync()
    assert not pins(glowplug)


def test_pins_go_when_warming_is_turned_off(glowplug, app, fleet):
    app.push()
    node = fleet.join()
    glowplug.install({"warm": [rule([app.ref()], fleet.selector, pin=True)]})
    until_pinned(glowplug, node, [app.ref()])
    glowplug.configure({})
    glowplug.sync()
    eventually(lambda: not warm.leftovers(glowplug))
