"""Whatever goes wrong, it ends in a true status with nothing left behind."""

from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from tests.support import warm
from tests.support.waiting import eventually
from tests.support.warm import bars, failures, rule, said, started

pytestmark = pytest.mark.xdist_group("warm-simulated")


@pytest.fixture(autouse=True)
def nothing_is_left(glowplug, fleet):
    yield
    eventually(lambda: not warm.leftovers(glowplug))


@pytest.fixture
def pulling(glowplug, app, fleet):
    """The name of a node that is in the middle of a pull."""
    app.push()
    name = fleet.join()
    fleet.hold(name)
    glowplug.install({"warm": [rule([app.ref()], fleet.selector)]}).tick()
    eventually(lambda: glowplug.admin.list("Pod", glowplug.namespace))
    return name


@pytest.mark.parametrize("propagation", ["Background", "Orphan"])
def test_a_job_deleted_by_hand(glowplug, app, fleet, pulling, propagation):
    path = f"/apis/batch/v1/namespaces/{glowplug.namespace}/jobs/warm-shop-0"
    glowplug.admin.request("DELETE", path, {"propagationPolicy": propagation})
    eventually(lambda: not warm.jobs(glowplug))
    fleet.release(pulling)
    assert not failures(glowplug.sync())
    assert bars(glowplug) == {app.ref(): (1, 1)}


def test_a_node_deleted_mid_pull(glowplug, app, fleet, pulling):
    fleet.remove(pulling)
    assert not failures(glowplug.sync())
    assert bars(glowplug) == {app.ref(): (0, 0)} and warm.records(glowplug) == ["glowplug-warm"]


def test_a_rule_that_is_removed(glowplug, app, fleet, pulling):
    fleet.join()
    eventually(lambda: glowplug.tick() is None or bars(glowplug) == {app.ref(): (1, 2)})
    glowplug.configure({"warm": []})
    assert not failures(glowplug.sync())
    assert warm.records(glowplug) == []


def test_a_tag_that_moves_ten_times_mid_pull(glowplug, app, fleet, pulling):
    made = []
    for _ in range(10):
        digest = app.push()
        made += started(glowplug.tick())
    assert made == []
    fleet.release(pulling)
    assert len(started(glowplug.sync())) <= 1
    item = glowplug.status()["capabilities"]["warm"]["items"][0]
    assert (item["ready"], item["facts"]["digest"]) == (1, digest)


def test_a_quota_that_refuses_the_pod(glowplug, app, fleet):
    app.push()
    name = fleet.join()
    glowplug.install({"warm": [rule([app.ref()], fleet.selector)]})
    metadata = {"name": "none", "namespace": glowplug.namespace}
    glowplug.admin.apply(
        {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": metadata, "spec": {"hard": {"pods": "0"}}}
    )
    used = {"hard": {"pods": "0"}, "used": {"pods": "0"}}
    glowplug.admin.patch("ResourceQuota", "none", {"status": used}, glowplug.namespace, "status")
    glowplug.tick()
    glowplug.advance(21)
    assert failures(glowplug.sync()) == {(f"node/{name}", "QuotaExceeded")}
    assert "exceeded quota" in said(glowplug)["QuotaExceeded"][0]["message"]

    glowplug.admin.delete("ResourceQuota", "none", glowplug.namespace)
    eventually(lambda: glowplug.advance(11) or not failures(glowplug.sync()))
    assert bars(glowplug) == {app.ref(): (1, 1)}


@pytest.mark.parametrize("resource", ["pods", "jobs"])
def test_admission_refuses_one_image_and_the_others_go(glowplug, app, fleet, resource):
    tags = ["a", "refused", "b"]
    for tag in tags:
        app.push(tag)
    name = fleet.join()
    glowplug.install({"warm": [rule(map(app.ref, tags), fleet.selector)]})
    with warm.policy(glowplug, resource, "{pod}.containers.all(c, !c.image.endsWith('refused'))", "unsigned"):
        assert failures(glowplug.sync()) == {(f"node/{name}", "PodRefused")}
    assert bars(glowplug) == {app.ref("a"): (1, 1), app.ref("refused"): (0, 1), app.ref("b"): (1, 1)}
    message = said(glowplug)["PodRefused"][0]["message"]
    assert message.startswith(app.ref("refused")) and "unsigned" in message


def test_a_pod_template_satisfies_a_policy(glowplug, app, fleet):
    app.push()
    fleet.join()
    config = {"warm": [rule([app.ref()], fleet.selector)]}
    glowplug.install(config)
    demand = (
        "'team' in object.metadata.?labels.orValue({{}}) && 'cpu' in {pod}.containers[0].resources.limits"
    )
    with warm.policy(glowplug, "pods", demand, "needs a team and a limit"):
        assert failures(glowplug.sync())
        template = {"metadata": {"labels": {"team": "a"}}, "resources": {"limits": {"cpu": "1"}}}
        glowplug.configure({**config, "podTemplate": template})
        glowplug.advance(30)
        assert not failures(glowplug.sync())
    assert bars(glowplug) == {app.ref(): (1, 1)}


def test_admission_rewrites_a_tag_to_a_digest(glowplug, sandbox, app, fleet):
    digest = app.push()
    fleet.join(images=3)
    glowplug.install({"warm": [rule([app.ref()], fleet.selector)]})
    with warm.rewriting(glowplug, f"{app.ref()}@{digest}"):
        assert not failures(glowplug.sync())
        assert app.ref() in said(glowplug)["Rewritten"][0]["message"]
        glowplug.advance(3600)
        assert not started(glowplug.sync())


def test_a_write_that_is_refused_is_not_sent_in_a_loop(glowplug, app, fleet):
    app.push()
    name = fleet.join()
    glowplug.install({"warm": [rule([app.ref()], fleet.selector)]})
    role = f"{glowplug.namespace}-warm"
    rules = glowplug.admin.get("Role", role, glowplug.namespace)["rules"]
    readonly = [each | {"verbs": ["get", "list", "watch"]} for each in rules]
    glowplug.admin.patch("Role", role, {"rules": readonly}, glowplug.namespace)
    with glowplug.writes() as written, ThreadPoolExecutor(1) as pool:
        syncing = pool.submit(glowplug.sync)
        while not wait([syncing], timeout=0.1).done:  # Each change wakes a pass.
            glowplug.admin.patch("Node", name, {"metadata": {"labels": {"busy": warm.unique()}}})
    assert failures(syncing.result()) == {(f"node/{name}", "Forbidden")}
    assert sum(write.startswith("create jobs") for write in written) < 10
