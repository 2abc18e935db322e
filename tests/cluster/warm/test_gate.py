"""The gate, and labels."""

import os
import subprocess
import sys
from urllib.parse import urlsplit

import pytest
import yaml

from glowplug.admin.install import manifests
from tests.support import warm
from tests.support.front import front
from tests.support.waiting import eventually
from tests.support.warm import App, bars, rule, taints

pytestmark = pytest.mark.xdist_group("warm-simulated")

OTHER = {"key": "example.com/other", "effect": "NoSchedule"}


@pytest.fixture
def gate():
    """A taint of the test's own, since the gate acts on every node that has it."""
    return {"key": f"example.com/{warm.unique('gate')}", "effect": "NoSchedule"}


def test_the_gate_opens_once_the_images_are_there_even_behind_a_rollout(glowplug, app, fleet, gate):
    app.push(), app.push("extra")
    for _ in range(2):
        fleet.hold(fleet.join())
    rules = [
        rule([app.ref()], fleet.selector, maxParallel=1),
        rule([app.ref("extra")], fleet.selector, "optional", maxParallel=1, holdGate=False),
    ]
    glowplug.install({"warm": rules, "gate": {"taint": gate["key"]}}).tick()
    name = fleet.join(taints=[gate, OTHER])
    fleet.hold(name)
    glowplug.tick()
    assert gate["key"] in taints(glowplug, name) and len(warm.jobs(glowplug)) == 2

    fleet.release(name)
    eventually(lambda: glowplug.tick() is None or taints(glowplug, name) == [OTHER["key"]])
    assert bars(glowplug) == {app.ref(): (1, 3), app.ref("extra"): (0, 3)}


def test_the_gate_fails_open_with_the_registry_down_and_the_configuration_broken(
    glowplug, sandbox, fleet, gate
):
    with front(sandbox.registry) as registry:
        app = App(registry)
        app.push()
        glowplug.install({"warm": [rule([app.ref()], fleet.selector)], "gate": {"taint": gate["key"]}}).sync()
        registry.for_glowplug = registry.for_nodes = 403
        glowplug.configure("warm: [")
        name = fleet.join(taints=[gate])
        glowplug.tick()
        assert taints(glowplug, name) == [gate["key"]]
        glowplug.advance(301)
        assert "GateTimedOut" in {outcome.reason for outcome in glowplug.tick()}
        assert taints(glowplug, name) == []


def test_the_cron_job_lifts_overdue_taints_with_its_own_rights(glowplug, sandbox, fleet, gate, tmp_path):
    template = {"spec": {"serviceAccountName": "default"}}
    glowplug.install({"gate": {"taint": gate["key"], "timeout": "10m"}, "podTemplate": template})
    name = fleet.join(taints=[gate, OTHER])
    job = glowplug.admin.get("CronJob", "glowplug-gate", glowplug.namespace)["spec"]["jobTemplate"]["spec"]
    pod = {"metadata": {"name": "lift"}, "spec": job["template"]["spec"]}
    assert pod["spec"]["serviceAccountName"] == "glowplug-gate"
    glowplug.admin.request("POST", f"/api/v1/namespaces/{glowplug.namespace}/pods?dryRun=All", pod)

    kubeconfig = yaml.safe_load(sandbox.kubeconfig_for(glowplug.namespace, "glowplug-gate").read_text())
    (tmp_path / "token").write_text(kubeconfig["users"][0]["user"]["token"])
    (tmp_path / "ca.crt").write_bytes(sandbox.ca_file.read_bytes())
    server = urlsplit(sandbox.server)
    env = {
        **os.environ,
        "KUBERNETES_SERVICE_HOST": server.hostname,
        "KUBERNETES_SERVICE_PORT": str(server.port),
    }
    _, *arguments, seconds = pod["spec"]["containers"][0]["command"]

    def run(seconds):
        subprocess.run([sys.executable, "-S", *arguments, seconds, tmp_path], env=env, check=True)
        return taints(glowplug, name)

    assert run(seconds) == [gate["key"], OTHER["key"]]
    assert run("0") == [OTHER["key"]]


def test_labels_follow_warmth_and_go_with_their_rule(glowplug, app, fleet, gate):
    app.push()
    name, key = fleet.join(), f"example.com/{warm.unique()}"

    def label():
        return glowplug.admin.get("Node", name)["metadata"]["labels"].get(key)

    glowplug.install(
        {"warm": [rule([app.ref()], fleet.selector, label=key)], "gate": {"taint": gate["key"]}}
    ).sync()
    assert label() == "true"
    fleet.hold(name)
    app.push()
    glowplug.tick()
    assert label() is None
    fleet.release(name)
    glowplug.sync()
    assert label() == "true"

    gated = fleet.join(taints=[gate])
    glowplug.configure({"podTemplate": {}})
    glowplug.sync()
    assert label() is None and taints(glowplug, gated) == []
    assert warm.records(glowplug) == [] and glowplug.status()["capabilities"] == {}


@pytest.mark.parametrize(("more", "may"), [({}, False), ({"label": "a"}, True)])
def test_the_right_to_patch_nodes_is_opt_in(more, may):
    text = yaml.safe_dump({"warm": [rule(["nginx"], "", **more)]})
    rules = [each for body in manifests(text, "glowplug") for each in body.get("rules", ())]
    assert any("patch" in each["verbs"] for each in rules if each["resources"] == ["nodes"]) == may
