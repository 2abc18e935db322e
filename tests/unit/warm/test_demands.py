"""Each Demand has its own credentials, its own images and its own faults."""

import json

import pytest

from glowplug.capabilities.warm.demand.requests import REQUESTS_NAME, WarmRequest
from glowplug.capabilities.warm.progress import progress
from glowplug.cluster.kinds import CONFIG_MAP, DEPLOYMENT
from glowplug.config.document import ConfigError
from glowplug.errors import GlowplugError
from glowplug.events.triggers import Push
from glowplug.reconcile.demand import Credentials, Demand, Exclusion
from glowplug.registry.reference import ImageRef

LABEL = "example.com/warm"


def deploy(model, *images):
    containers = [{"name": f"c{number}", "image": image} for number, image in enumerate(images)]
    body = {"metadata": {"name": "web"}, "spec": {"template": {"spec": {"containers": containers}}}}
    model.api.put(DEPLOYMENT, body)


def request(model, name):
    """Does what `glowplug warm` does, and returns the progress once nothing more happens."""
    entry = json.dumps({"image": model.ref(name), "until": model.clock.monotonic() + 600})
    model.api.put(CONFIG_MAP, {"metadata": {"name": REQUESTS_NAME}, "data": {"key": entry}})
    model.run()
    return progress(model.snapshot(), {"key": WarmRequest(ImageRef.parse(model.ref(name)))})[0]


@pytest.mark.parametrize("tag", ["v1", "v*"])
def test_a_secret_is_tried_only_for_the_images_of_its_own_rule(model, tag):
    model.registry.auth = "basic"
    model.registry.login = "a:right"
    model.add_secret("of-a", "a:right")
    model.add_secret("of-b", "b:wrong")
    model.push("a:v1", "b:v1", "shared:v1", "public:v1")
    model.join()
    model.configure(
        model.rule(f"b:{tag}", f"shared:{tag}", name="b", pullSecrets=["of-b"]),
        model.rule(f"a:{tag}", f"shared:{tag}", name="a", pullSecrets=["of-a"]),
        model.rule(f"public:{tag}", name="public"),
    )
    model.run()
    model.run(Push(model.registry.host, "b", "v1", received=model.clock.monotonic()))

    assert model.logins_tried() == {"a": {"a:right"}, "b": {"b:wrong"}, "shared": {"a:right", "b:wrong"}}
    resolved = {ref for ref, image in model.index().images.items() if image.digest}
    assert resolved == {model.ref("a:v1"), model.ref("shared:v1")}


@pytest.mark.parametrize(("secret_takes", "pulled_after"), [(2, 2), (1000, 8)])
def test_a_demand_waits_briefly_for_its_secret_and_holds_up_no_other(model, secret_takes, pulled_after):
    model.push("che:v1", "web:v1")
    model.join(gated=True)
    model.configure(model.rule("web:v1"))
    start = model.clock.monotonic()
    first_seen = {}

    def demands():
        are_pending = model.clock.monotonic() < start + secret_takes
        return [Demand("che", (model.ref("che:v1"),), credentials=Credentials(("login",), are_pending))]

    def watch():
        assert model.is_gated() or "che:v1" in model.pulled
        for name in model.pulled:
            first_seen.setdefault(name, model.clock.monotonic() - start)

    model.demands = demands
    model.before_apply = watch
    assert model.run()
    assert first_seen["web:v1"] < 1
    assert pulled_after <= first_seen["che:v1"] < pulled_after + 1
    assert not model.is_gated()


def test_the_gate_waits_for_demands_that_could_never_be_read(model):
    def demands():
        raise GlowplugError("the CheCluster cannot be read")

    model.demands = demands
    model.join(gated=True)
    model.configure()
    model.run()
    assert model.is_gated()


def test_a_workload_image_that_cannot_be_pulled_is_reported_and_holds_nothing(model):
    model.push("web:v1")
    model.registry.intercept = lambda request: (403, {}, b"") if "/private/" in request.path else None
    deploy(model, model.ref("web:v1"), "auto", model.ref("private:v1"), model.ref("typo:v1"))
    model.join(gated=True)
    model.configure({"name": "all", "from": "workloads", "label": LABEL})
    assert model.run()

    assert not model.is_gated() and LABEL in model.labels()
    said = model.said()
    assert "auto is a placeholder" in said["ImageLeftOut"].message
    assert model.ref("private:v1") in said["ErrImagePull"].message
    assert said["ImageNotFound"].subject == model.ref("typo:v1")


@pytest.mark.parametrize(("is_named", "opens"), [(False, True), (True, False)])
def test_an_image_that_exists_gets_three_tries_unless_the_rule_names_it(model, is_named, opens):
    model.push("web:v1", "flaky:v1")
    model.unpullable = {"flaky:v1"}
    deploy(model, model.ref("web:v1"), model.ref("flaky:v1"))
    model.join(gated=True)
    named = ["flaky:v1"] if is_named else []
    model.configure(model.rule(*named, label=LABEL) | {"from": "workloads"})
    for _ in range(3):
        assert model.is_gated()
        model.run()
        model.clock.sleep(30)
    assert model.is_gated() != opens
    assert (LABEL in model.labels()) == opens


def test_exclude_applies_to_patterns_and_workloads_but_not_to_named_images(model):
    model.push("web:v1", "web:v2-debug", "tool:v1-debug", "api:v1", "api:v1-debug", "sidecar:v1")
    deploy(model, *map(model.ref, ["api:v1", "api:v1-debug", "sidecar:v1"]))
    model.join()
    exclude = ["*-debug", model.ref("sidecar")]
    model.configure(model.rule("web:v*", "tool:v1-debug", exclude=exclude) | {"from": "workloads"})
    model.run()
    assert sorted(model.pulled) == ["api:v1", "tool:v1-debug", "web:v1"]
    assert not request(model, "web:v2-debug").rules


@pytest.mark.parametrize(
    ("text", "image", "matches"),
    [
        ("*-rc*", "a.io:5000/my-rc/web:v1", False),
        ("*-rc*", "a.io/web:v1-rc2", True),
        ("nginx:*", "docker.io/library/nginx:1", True),
        ("a.io:5000/web", "a.io:5000/web:v1", True),
        ("a.io/web", f"a.io/web@sha256:{'0' * 64}", True),
        ("a.io/web", "a.io/web-two:v1", False),
        ("a.io/web:v1", "a.io/web:v2", False),
    ],
)
def test_what_an_exclusion_matches(text, image, matches):
    assert Exclusion.parse(text).matches(ImageRef.parse(image)) == matches


@pytest.mark.parametrize(
    ("image", "exclude", "complaint"),
    [
        ("web:v*", "a b", "not a tag or a tag pattern"),
        ("web:v*", "a.io/*:v1", "only the tag may be a pattern"),
        ("web:v*", f"a.io/web@sha256:{'0' * 64}", "has a digest"),
        ("web:v1", "*-debug", "goes with a tag pattern"),
    ],
)
def test_a_wrong_exclusion_is_refused(model, image, exclude, complaint):
    with pytest.raises(ConfigError, match=complaint):
        model.configure(model.rule(image, exclude=[exclude]))


def test_status_says_when_a_rule_has_no_image_or_no_node(model):
    model.push("web:v1")
    model.join()
    model.configure(
        {"name": "empty", "from": "workloads"}, model.rule("web:v1", name="idle", nodes="no=such")
    )
    model.run()
    assert {reason: outcome.subject for reason, outcome in model.said().items()} == {
        "NoImages": "rule/empty",
        "NoMatchingNodes": "rule/idle",
    }


def test_a_request_shows_only_the_failures_of_its_own_image(model):
    model.push("web:v1", "other:v1")
    model.unpullable = {"web:v1", "other:v1"}
    model.join()
    model.configure(model.rule("web:v1"), model.rule("other:v1", "typo:v1", name="other"))
    (outcome,) = request(model, "web:v1").outcomes
    assert outcome.reason == "ErrImagePull"
    assert "web:v1" in outcome.message and "other" not in outcome.message


def test_a_request_obeys_max_bytes_and_says_when_its_image_can_never_fit(model):
    model.push("web:v1", "web:v2", size=60_000)
    model.join()
    model.configure(model.rule("web:v*", keep=1, maxBytes="100k"))
    model.run()
    found = request(model, "web:v1")
    assert model.pulled == ["web:v2"]
    assert found.missing.reason == "TooLarge" and "maxBytes" in found.missing.message
    assert found.unfit == ["node"]
