"""The first release installs itself and works. Then today's code takes over, under that release's RBAC."""

import json
import subprocess
import sys

import jsonschema
import pytest
import yaml

from tests.cluster.warm.conftest import app, fleet  # noqa: F401
from tests.support import payloads, releases, warm
from tests.support.everything import others
from tests.support.hosts import aws_lambda, post
from tests.support.registries import StubRegistry
from tests.support.waiting import eventually
from tests.unit.promises.test_status_json import SCHEMA

# A CheCluster is seen by every Glowplug that has `che` on.
pytestmark = pytest.mark.xdist_group("che")


@pytest.fixture
def released(glowplug, tmp_path):
    environ = releases.environ_for(releases.FIRST_RELEASE, tmp_path)
    where = [sys.executable, "-c", "import glowplug; print(glowplug.__file__)"]
    found = subprocess.run(where, env=glowplug.environ | environ, capture_output=True, text=True)
    assert found.stdout.startswith(str(tmp_path))
    return environ


def install(glowplug, released, config):
    printed = glowplug.cli("init", "-", input=glowplug.text(config), **released)
    glowplug.apply(list(yaml.safe_load_all(printed.stdout)))


def status(glowplug, **environ):
    return json.loads(glowplug.cli("status", "--json", **environ).stdout)


def queue_a_push(glowplug, released, event):
    """Sends the event to the release's `push` on Lambda. Returns the message that it queued."""
    messages = []

    def send_message(request):
        messages.append(json.loads(request.body)["MessageBody"])
        return 200, {}, b"{}"

    with StubRegistry() as sqs:
        sqs.intercept = send_message
        environ = {"GLOWPLUG_QUEUE": f"{sqs.url}/111122223333/glowplug", "GLOWPLUG_WEBHOOK_TOKEN": "t"}
        with aws_lambda("push", glowplug.environ | released | environ) as push:
            # On a busy machine, the first event may be queued before it has made a Job.
            eventually(lambda: post(push, event, "t").status == 200 and warm.jobs(glowplug))
    return messages[-1]


def results_of_the_others(rest):
    """What the four other capabilities have made. Doing any of their work again would change this."""
    return {
        "secret": rest.tenants.secret(rest.tenant, rest.ecr),
        "tokens": list(rest.aws.passwords),
        "store": {path: path.stat().st_mtime_ns for path in rest.store.rglob("all.json")},
        "vm image": rest.peer and rest.peer.image_id,
    }


def test_todays_code_loses_nothing_and_repeats_nothing(glowplug, released, app, fleet):  # noqa: F811
    label = f"example.com/{warm.unique('warm')}"
    node = fleet.join()
    app.push("v1")
    config = {
        "warm": [warm.rule([app.ref("v*")], fleet.selector, label=label, keep=2)],
        "gate": {"taint": f"example.com/{warm.unique('gate')}"},
    }
    install(glowplug, released, config)
    with others(glowplug) as rest:
        install(glowplug, released, config | rest.config)
        assert glowplug.cli("sync", "--wait", **released).returncode == 0
        before = status(glowplug, **released)
        assert before["ready"] and len(before["capabilities"]) == 5
        jsonschema.validate(before, SCHEMA)
        made = results_of_the_others(rest)
        assert made["secret"] and made["store"]

        fleet.hold(node)
        event = payloads.distribution(app.registry.host, app.name, "v2", digest=app.push("v2"))
        message = queue_a_push(glowplug, released, event)
        assert len(warm.jobs(glowplug)) == 1

        with glowplug.requests() as requests:
            with (
                aws_lambda("tick", glowplug.environ) as tick,
                warm.in_background(lambda: tick.invoke(payloads.sqs(message))) as answer,
            ):
                # The Job is still running when today's code takes the lease for it.
                eventually(lambda: glowplug.admin.get("ConfigMap", "glowplug-chain-warm", glowplug.namespace))
                fleet.release(node)
            assert answer.result() == {"batchItemFailures": []}
            assert warm.jobs(glowplug) == []
            assert warm.failures(glowplug.sync()) == set()

        refused = [each for each in requests if each["responseStatus"]["code"] == 403]
        optional = {("limitranges", glowplug.namespace), ("pods", None)}
        for each in refused:
            target = each["objectRef"]
            assert each["verb"] in ("list", "watch")
            assert (target["resource"], target.get("namespace")) in optional
        created = {each["objectRef"]["resource"] for each in requests if each["verb"] == "create"}
        assert created <= {"configmaps", "events"}
        assert results_of_the_others(rest) == made

        after = status(glowplug)
        jsonschema.validate(after, SCHEMA)
        assert after["ready"]
        assert warm.bars(glowplug) == {app.ref("v1"): (1, 1), app.ref("v2"): (1, 1), rest.editor: (1, 1)}
        for name in ("pullSecrets", "catalogs", "vmImages", "che"):
            assert after["capabilities"][name]["items"] == before["capabilities"][name]["items"]
        assert label in glowplug.admin.get("Node", node)["metadata"]["labels"]
        with glowplug.writes() as writes:
            glowplug.tick()
        assert writes == []

        # New work needs no new permission either.
        app.push("v3")
        assert warm.failures(glowplug.handle(app.event("v3"))) == set()
        assert warm.bars(glowplug)[app.ref("v3")] == (1, 1)
