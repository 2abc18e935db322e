"""Kubelets that collect unused images after 3 minutes, and check each pod's login. `make slow` runs these."""

import pytest

from tests.support import warm
from tests.support.registries import pull_secret
from tests.support.waiting import eventually
from tests.support.warm import App, failures, rule

pytestmark = [pytest.mark.real_nodes, pytest.mark.slow]

NODE = "node1"


@pytest.fixture(autouse=True)
def strict(sandbox):
    if not sandbox.layout.strict_kubelets:
        pytest.skip("needs a sandbox with --strict-kubelets")


# A kubelet collects every five minutes, and an image's age counts from the round that first saw it.
@pytest.mark.timeout(900)
def test_a_pinned_image_stays_while_an_unpinned_one_goes(glowplug, sandbox, app):
    app.push("pinned")
    app.push("loose")
    rules = [
        rule([app.ref("pinned")], warm.named(NODE), pin=True),
        rule([app.ref("loose")], warm.named(NODE), "loose"),
    ]
    assert not failures(glowplug.install({"warm": rules}).sync())
    assert "imageMaximumGCAge is 3m" in glowplug.cli("doctor", KUBECONFIG=str(sandbox.kubeconfig)).stdout

    def images():
        return sandbox.ctr(NODE, "images", "list", "--quiet").split()

    assert app.ref("loose") in images()
    eventually(lambda: app.ref("loose") not in images(), timeout=720, longest_pause=5)
    assert app.ref("pinned") in images()
    assert "RUNNING" not in sandbox.ctr(NODE, "tasks", "list")


def test_a_workloads_pod_starts_with_the_registry_down(glowplug, sandbox):
    team = warm.unique("team")
    admin = sandbox.admin
    admin.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": team}})
    eventually(lambda: admin.get("ServiceAccount", "default", team))

    def pod(secret):
        container = {"name": "web", "image": app.ref("v1")}
        return {
            "nodeSelector": {"kubernetes.io/hostname": NODE},
            "restartPolicy": "Never",
            "imagePullSecrets": [{"name": secret}],
            "containers": [container],
        }

    with sandbox.start_registry(password="right") as registry:
        app = App(registry)
        app.release("private", "v1")
        for name, login in {"regcred": "user:right", "renewed": "user:other"}.items():
            secret = pull_secret({registry.host: login}) | {"metadata": {"name": name, "namespace": team}}
            admin.create({"apiVersion": "v1", "kind": "Secret", **secret})
        job = {"spec": {"template": {"spec": pod("regcred")}}}
        spec = {"schedule": "0 0 29 2 *", "jobTemplate": job}
        metadata = {"name": "web", "namespace": team}
        admin.create({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": metadata, "spec": spec})
        glowplug.install({"auto": {"namespaces": [team], "pullSecrets": ["regcred"]}})
        assert not failures(glowplug.sync())

    def status_of(name):
        return admin.get("Pod", name, team)["status"]

    for name in ("regcred", "renewed"):
        metadata = {"name": name, "namespace": team}
        admin.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod(name)})
    eventually(lambda: status_of("regcred")["phase"] == "Succeeded")
    eventually(lambda: "ImagePull" in str(status_of("renewed").get("containerStatuses")))
    admin.delete("Namespace", team)
