"""native mode, with `warm` pulling onto real nodes."""

import json
import uuid

import pytest

from glowplug.capabilities.che.records import copy_name
from glowplug.events.triggers import Change
from tests.sandbox.handle import PodFailed
from tests.support.waiting import eventually


def failures(outcomes):
    return [outcome for outcome in outcomes if outcome.state == "failed"]


def push(registry, tag="1"):
    repository = f"che/{uuid.uuid4().hex[:8]}"
    registry.push(repository, tag, {"id": repository}, busybox=True)
    return f"{registry.host}/{repository}:{tag}"


def has(sandbox, node, image):
    return image in sandbox.ctr(node, "images", "list", "--quiet").split()


@pytest.mark.real_nodes
def test_warms_the_list_with_its_secret_and_leaves_the_cluster_alone(sandbox, glowplug, che):
    chosen, other = sandbox.nodes[:2]
    key = f"{che.namespace}/login"
    settings = {"mode": "native", "cheClusters": [che.key], "pullSecrets": [key]}

    def copy():
        return sandbox.admin.get("Secret", copy_name(key), glowplug.namespace)

    with sandbox.start_registry(password="first") as private:
        editor, upgraded, own = push(sandbox.registry), push(sandbox.registry), push(private)
        che.set_operator(che_code=editor)
        che.set_pull_secret("login", private.host, "user", "first")
        before = che.add_cluster(
            enable=False,
            images=f"che_code=quay.io/che/outdated:1;own={own}",
            nodeSelector=json.dumps({"kubernetes.io/hostname": chosen}),
            imagePullSecrets="login",
        )
        assert not failures(glowplug.install({"che": settings}).sync())
        assert has(sandbox, chosen, editor) and has(sandbox, chosen, own)
        assert not has(sandbox, other, editor)
        assert glowplug.status()["ready"]
        with glowplug.writes() as written:
            glowplug.sync()
        assert written == []

        che.set_operator(che_code=upgraded)
        glowplug.handle(Change("patch", "apps", "deployments", che.namespace, "che-operator"))
        assert has(sandbox, chosen, upgraded)

        rotated = che.set_pull_secret("login", "registry.example.com", "user", "second")
        glowplug.tick()
        assert copy()["data"] == rotated["data"]

    assert che.cluster["metadata"]["resourceVersion"] == before["metadata"]["resourceVersion"]
    assert che.installed() == set()

    assert not failures(glowplug.install({"che": {"mode": "olm"}}).sync())
    eventually(lambda: not copy())
    assert not sandbox.admin.list("Job", glowplug.namespace)
    assert "warm" not in glowplug.status()["capabilities"]


def test_tolerations_decide_which_tainted_nodes_are_warmed(sandbox, glowplug, che):
    image, pool = push(sandbox.registry), {"pool": che.namespace}
    with sandbox.simulated_nodes(2, labels=pool) as fleet:
        tolerated, shunned = fleet.names
        for node, value in ((tolerated, "che"), (shunned, "gpu")):
            taints = [{"key": "dedicated", "value": value, "effect": "NoSchedule"}]
            sandbox.admin.patch("Node", node, {"spec": {"taints": taints}})
        tolerations = json.dumps([{"key": "dedicated", "value": "che"}])
        che.add_cluster(images=f"a={image}", nodeSelector=json.dumps(pool), tolerations=tolerations)
        assert not failures(glowplug.install({"che": {"mode": "native"}}).sync())
        sandbox.run_pod(image, tolerated)
        with pytest.raises(PodFailed, match="ErrImageNeverPull"):
            sandbox.run_pod(image, shunned)


def test_a_list_limits_the_copies_and_one_goes_when_its_right_does(sandbox, glowplug, che):
    key = f"{che.namespace}/login"
    che.set_pull_secret("login", "registry.example.com", "user", "password")
    che.add_cluster(imagePullSecrets="login")

    def copies():
        return sandbox.admin.list("Secret", glowplug.namespace)

    assert not failures(glowplug.install({"che": {"mode": "native", "pullSecrets": [key]}}).sync())
    assert len(copies()) == 1

    (refusal,) = failures(glowplug.install({"che": {"mode": "native"}}).sync())
    assert (refusal.reason, f"Add {key} to che.pullSecrets" in refusal.fix) == ("SecretNotAllowed", True)
    eventually(lambda: not copies())


def test_an_operator_in_a_strangers_namespace_is_not_believed(sandbox, glowplug, che, stranger):
    stranger.set_operator(che_code="quay.io/che/code:1")
    che.add_cluster(nodeSelector=json.dumps({"pool": che.namespace}))

    def images(**settings):
        (row,) = glowplug.install({"che": {"mode": "native", **settings}}).status()["capabilities"]["che"][
            "items"
        ]
        return row["facts"]["images"]

    assert images() == {}
    assert images(operatorNamespace=stranger.namespace) == {"che-code": "quay.io/che/code:1"}
    assert images(defaultImages={"Tools": "quay.io/team/tools:1"}) == {"tools": "quay.io/team/tools:1"}


def test_finds_the_defaults_on_dev_spaces_and_on_plain_kubernetes(sandbox, glowplug, che):
    che.add_cluster(nodeSelector=json.dumps({"pool": che.namespace}))
    glowplug.install({"che": {"mode": "native"}})

    def section():
        return glowplug.status()["capabilities"]["che"]

    def images():
        return section()["items"][0]["facts"]["images"]

    che.set_operator(deployment="devspaces-operator", devspaces_code="registry.example.com/devspaces/code:3")
    assert images() == {"devspaces-code": "registry.example.com/devspaces/code:3"}

    che.set_operator(che_server="quay.io/che/server:1")
    che.set_editor("quay.io/che/code:1")
    assert images() == {"editor-definition-che-code-latest-che-code-injector": "quay.io/che/code:1"}

    # The first release's RBAC covers neither of the two.
    sandbox.admin.delete("Deployment", "che-operator", che.namespace)
    role = sandbox.admin.get("ClusterRole", f"{glowplug.namespace}-che")
    new_names = {"devspaces-operator", "editors-definitions"}
    rules = [rule for rule in role["rules"] if new_names.isdisjoint(rule.get("resourceNames", ()))]
    sandbox.admin.patch("ClusterRole", role["metadata"]["name"], {"rules": rules})
    eventually(lambda: images() == {})
    (outcome,) = section()["outcomes"]
    assert outcome["reason"] == "NoImages" and "glowplug init" in outcome["fix"]


def test_pins_stand_in_for_the_pullers_sleeping_containers(sandbox, glowplug, che):
    image = push(sandbox.registry)
    pool = {"pool": che.namespace}
    with sandbox.simulated_nodes(1, labels=pool):
        che.add_cluster(images=f"a={image}", nodeSelector=json.dumps(pool))
        assert not failures(glowplug.install({"che": {"mode": "native", "pin": True}}).sync())
        (pin,) = sandbox.admin.list("Pod", glowplug.namespace, "glowplug.dev/pin")
        assert pin["spec"]["containers"][1]["image"] == image
