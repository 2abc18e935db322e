import json
import os
import signal

import pytest

from glowplug.capabilities.warm.demand.requests import REQUESTS_NAME
from tests.support.hosts import serve
from tests.support.waiting import eventually
from tests.support.warm import bars, in_background, jobs, rule

RBAC = "rbac.authorization.k8s.io"


@pytest.fixture
def pipeline(sandbox, glowplug):
    """Once Glowplug is installed: the environment of an account that has the two narrow roles."""
    namespace, admin, name = glowplug.namespace, sandbox.admin, f"{glowplug.namespace}-pipeline"

    def bind():
        account = {"name": "ci", "namespace": namespace}
        admin.apply({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": account})
        for kind, scope in (("Role", {"namespace": namespace}), ("ClusterRole", {})):
            binding = {
                "apiVersion": f"{RBAC}/v1",
                "kind": f"{kind}Binding",
                "metadata": {"name": name, **scope},
            }
            role = {"apiGroup": RBAC, "kind": kind, "name": name}
            admin.apply(binding | {"roleRef": role, "subjects": [{"kind": "ServiceAccount", **account}]})
        return {"KUBECONFIG": str(sandbox.kubeconfig_for(namespace, "ci"))}

    yield bind
    admin.delete("ClusterRoleBinding", name)


def requests(glowplug):
    return glowplug.admin.get("ConfigMap", REQUESTS_NAME, glowplug.namespace).get("data", {})


def ask(glowplug, data):
    glowplug.admin.patch("ConfigMap", REQUESTS_NAME, {"data": data}, glowplug.namespace)


def holds(glowplug):
    index = glowplug.admin.get("ConfigMap", "glowplug-warm", glowplug.namespace)
    return json.loads(index["data"]["state.json"]).get("holds", {}) if index else {}


def has(glowplug, node, digest):
    return digest in str(glowplug.admin.get("Node", node)["status"].get("images"))


def test_with_no_function_and_no_event_it_warms_what_the_tag_names_now(glowplug, app, fleet):
    nodes = [fleet.join(), fleet.join()]
    app.push()
    glowplug.install({"warm": [rule([app.ref()], fleet.selector)]}).sync()
    ask(glowplug, {"killed": json.dumps({"image": app.ref(), "until": 1}), "junk": "{"})
    digest = app.push()

    done = glowplug.cli("warm", app.ref())

    assert done.returncode == 0, done.stderr
    assert "0/2 nodes" in done.stdout and f"is on 2 of 2 nodes ({digest})" in done.stdout
    assert eventually(lambda: all(has(glowplug, node, digest) for node in nodes))
    assert (requests(glowplug), holds(glowplug), jobs(glowplug)) == ({}, {}, [])


def test_under_the_narrow_roles_it_waits_for_its_image_through_a_later_push(
    sandbox, glowplug, app, fleet, pipeline, start
):
    slow = fleet.join()
    fleet.hold(slow)
    glowplug.install({"warm": [rule([app.ref("v*")], fleet.selector, keep=1)]})
    environ, mark = pipeline(), sandbox.audit.mark()
    with serve(glowplug.environ, "--interval=0", "--watch") as server:
        eventually(lambda: len(server.logged("watching")) >= 4 and glowplug.status()["lastRan"]["audit"])
        first = app.push("v1")
        waiting = start("warm", app.ref("v1"), **environ)
        eventually(lambda: holds(glowplug) and jobs(glowplug))
        app.push("v1"), app.push("v2")
        glowplug.tick()
        assert bars(glowplug).keys() == {app.ref("v1"), app.pin(first), app.ref("v2")}
        assert waiting.poll() is None
        fleet.release(slow)
        assert f"is on 1 of 1 nodes ({first})" in waiting.communicate(timeout=120)[0]
        assert waiting.returncode == 0 and eventually(lambda: has(glowplug, slow, first))
        eventually(lambda: bars(glowplug).keys() == {app.ref("v2")})
    asked = sandbox.audit.since(mark, f"system:serviceaccount:{glowplug.namespace}:ci")
    assert not [event for event in asked if event["responseStatus"]["code"] == 403]


def test_a_held_digest_is_pulled_when_only_a_node_shows_that_the_tag_has_moved(glowplug, app, fleet):
    node, first = fleet.join(), app.push()
    glowplug.install({"warm": [rule([app.ref()], fleet.selector)]})
    ask(glowplug, {"one": json.dumps({"image": app.ref(), "until": glowplug.now() + 600})})
    fleet.hold(node)
    with in_background(glowplug.sync):
        eventually(lambda: jobs(glowplug))
        app.push()
        fleet.release(node)
    assert bars(glowplug) == {app.ref(): (1, 1), app.pin(first): (1, 1)}
    glowplug.advance(601)
    glowplug.tick()
    assert bars(glowplug) == {app.ref(): (1, 1)}


def test_exit_codes_tell_the_causes_apart(glowplug, app, fleet, start):
    fleet.join(), fleet.hold(slow := fleet.join())
    app.push("v1"), app.push("lonely")
    rules = [rule([app.ref("v*")], fleet.selector), rule([app.ref("lonely")], "pool=none", "lonely")]
    glowplug.install({"warm": rules})
    cases = [
        (["nginx"], 4, "no `warm` rule covers docker.io/library/nginx:latest"),
        ([app.ref("lonely")], 5, "matches the rule lonely"),
        ([app.ref("v9")], 1, "or push it"),
        ([app.ref("v1"), "--min-ready=50%"], 0, "is on 1 of 2 nodes"),
    ]
    for process, (_, code, words) in zip([start("warm", *args) for args, *_ in cases], cases, strict=True):
        output = process.communicate(timeout=120)[0]
        assert process.returncode == code and words in output, output

    def time_out():
        late = glowplug.cli("warm", app.ref("v1"), "--timeout=2s")
        assert late.returncode == 3, late.stderr
        return f"with 1 of 2 nodes warm, and 2 needed\nStill cold: {slow}" in late.stderr

    eventually(time_out)
    assert requests(glowplug) == {}


def test_a_request_that_no_function_answers_is_withdrawn_however_it_ends(
    glowplug, app, fleet, pipeline, start
):
    fleet.join()
    glowplug.install({"warm": [rule([app.ref()], fleet.selector)]})
    environ = pipeline()
    stopped = {number: start("warm", app.ref(), **environ) for number in (signal.SIGINT, signal.SIGTERM)}
    eventually(lambda: len(requests(glowplug)) == 2)
    for number, process in stopped.items():
        process.send_signal(number)
        assert "Traceback" not in process.communicate(timeout=60)[0]
        assert process.returncode == 128 + number
    eventually(lambda: "no function has" in glowplug.cli("warm", app.ref(), "--timeout=1s", **environ).stderr)
    assert requests(glowplug) == {} and not jobs(glowplug)


def test_it_reports_only_its_own_image_and_obeys_max_bytes(glowplug, app, fleet):
    node = fleet.join()
    app.push("small")
    app.push("large", {"blob": os.urandom(50_000)})
    rules = [
        rule([app.ref("small"), app.ref("large")], fleet.selector, maxBytes="20k"),
        rule([app.ref("missing")], fleet.selector, "other"),
    ]
    glowplug.install({"warm": rules})

    too_large = glowplug.cli("warm", app.ref("large"))
    assert too_large.returncode == 1 and "does not fit" in too_large.stderr
    fitting = glowplug.cli("warm", app.ref("small"))
    assert fitting.returncode == 0, fitting.stderr
    assert "ImageNotFound" not in too_large.stdout + fitting.stdout
    assert not has(glowplug, node, app.ref("large"))
