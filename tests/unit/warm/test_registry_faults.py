"""Registries that are slow, throttled, broken or wrong cost no progress, and make nothing look ready."""

import itertools

import pytest
from msgspec.structs import replace

from glowplug.capabilities.warm.observe import observe
from glowplug.capabilities.warm.plan import plan
from glowplug.capabilities.warm.records import INDEX, INDEX_NAME, Problem
from glowplug.cluster.kinds import CONFIG_MAP, JOB, ObjectRef
from glowplug.events.triggers import Change, Push, Tick
from glowplug.parallel import WIDTH
from glowplug.reconcile.context import Mode
from glowplug.reconcile.records import FORMAT
from tests.unit.warm.model import NAMESPACE, not_found

HTML_404 = (404, {"Content-Type": "text/html"}, b"<html>No such page</html>")


def many(count):
    return [f"app:t{number:04}" for number in range(count)]


def slow_down(model, seconds):
    """Requests run side by side, so each takes only its share of the clock."""
    model.registry.intercept = lambda request: model.clock.sleep(seconds / WIDTH)


def invocations_until_done(model, seconds):
    """Runs a tick, and again for as long as it would be requeued."""
    for count in range(1, 30):
        if model.run(seconds=seconds):
            return count
    raise AssertionError("it is requeued for ever")


def tags_checked(model):
    requests = model.registry.requests
    model.registry.requests = []
    return [request.path.rpartition("/")[2] for request in requests if request.method == "HEAD"]


def test_a_tick_that_runs_out_of_time_saves_what_it_learnt_and_acts_on_it(model):
    names = many(140)
    model.push(*names)
    model.join(gated=True)
    model.configure(model.rule(*names))
    slow_down(model, 0.8)

    assert not model.run(seconds=10)
    assert 0 < len(model.index().images) < 140
    assert model.pulled and model.is_gated()
    assert "Checking" in model.said()

    invocations_until_done(model, seconds=10)
    assert sorted(model.pulled) == names and not model.is_gated()
    assert all(image.size for image in model.index().images.values())


def test_a_round_that_takes_several_invocations_ends_and_misses_no_moved_tag(model):
    names = many(100)
    model.push(*names)
    model.join()
    model.configure(model.rule(*names))
    model.run()
    model.pulled.clear()
    model.push(names[0], names[-1])
    slow_down(model, 4)

    assert invocations_until_done(model, seconds=10) > 1
    assert sorted(model.pulled) == [names[0], names[-1]]
    assert not model.index().postponed


def test_an_image_that_waits_to_be_measured_does_not_slip_past_max_bytes(model):
    names = many(100)
    model.push(*names, size=10_000)
    model.configure(model.rule(*names, maxBytes="55k"))
    model.run()
    model.join()
    slow_down(model, 2)
    invocations_until_done(model, seconds=10)
    assert model.pulled == names[:5]


def test_a_lost_race_for_the_index_costs_no_second_request(model):
    names = many(20)
    model.push(*names)
    model.join()
    model.configure(model.rule(*names[:10]))
    model.run()
    model.configure(model.rule(*names))
    tags_checked(model)

    def another_invocation_writes():
        if not model.passes:
            model.api.put(CONFIG_MAP, model.api.get(CONFIG_MAP, NAMESPACE, INDEX_NAME))

    model.before_apply = another_invocation_writes
    model.run()
    assert "Raced" in {outcome.reason for outcome in model.passes[0]}
    assert len(model.index().images) == 20
    assert len(tags_checked(model)) == 20


def test_a_registry_that_throttles_starves_no_image(model):
    names = many(100)
    model.push(*names)
    model.configure(model.rule(*names))
    model.run()
    digests = {model.ref(name): model.push(name) for name in names}

    for _ in range(7):
        count = itertools.count(1)
        model.registry.intercept = lambda _, count=count: (429, {}, b"") if next(count) > 25 else None
        model.clock.sleep(300)
        assert model.run()
    assert {ref: image.digest for ref, image in model.index().images.items()} == digests


def test_a_large_index_is_sharded_without_loss_and_rests(model, monkeypatch):
    monkeypatch.setattr("glowplug.capabilities.warm.images.store._MOST_UNSHARDED_IMAGES", 30)
    names = many(60)
    model.push(*names)
    model.join()
    model.configure(model.rule(*names[:20]))
    model.run()
    root = model.api.get(CONFIG_MAP, NAMESPACE, INDEX_NAME)
    root["metadata"]["annotations"][FORMAT] = "1"
    assert not [name for name in model.record_names() if "-images-" in name]

    model.configure(model.rule(*names))
    model.run()
    root = model.api.get(CONFIG_MAP, NAMESPACE, INDEX_NAME)
    assert root["metadata"]["annotations"][FORMAT] == "2" and "sha256" not in str(root["data"])
    assert model.pulled == names

    model.api.writes.clear()
    model.run()
    assert model.api.writes == []

    model.push(names[7])
    model.run(Push(model.registry.host, "app", "t0007"))
    assert len([name for name in model.api.writes if "-images-" in name]) == 1
    assert INDEX_NAME not in model.api.writes

    model.configure(model.rule(names[0]))
    model.run()
    assert len([name for name in model.record_names() if "-images-" in name]) == 1


def test_an_overdue_taint_is_lifted_before_any_registry_is_asked(model):
    model.push("web:v1")
    model.join(gated=True)
    model.configure(model.rule("web:v1"))
    model.clock.sleep(301)
    was_gated_when_asked = set()
    model.registry.intercept = lambda request: was_gated_when_asked.add(model.is_gated())
    model.run()
    assert was_gated_when_asked == {False}
    assert model.pulled == ["web:v1"]


def test_an_outdated_index_beside_newer_known_tags_opens_no_gate(model):
    """Another invocation has read the pattern, and this one's watch has brought only one of its writes."""
    model.push("web:v1")
    model.join("first")
    model.configure(model.rule("web:v*"))
    model.run()
    pattern = model.ref("web:v*")
    unread = {pattern: Problem("TagsUnread", "")}
    outdated = replace(model.index(), images={}, tags={pattern: ()}, problems=unread)
    model.api.put(CONFIG_MAP, INDEX.encode(ObjectRef(CONFIG_MAP, NAMESPACE, INDEX_NAME), outdated))
    model.join(gated=True)

    planned = plan(observe(model.context(Mode.FULL, (Tick(),)), model.configuration.settings["warm"]))
    assert "GateOpened" not in {step.reason for step in planned.steps}


def test_a_slow_registry_does_not_make_a_gate_late(model):
    names = many(200)
    model.push(*names)
    model.join(gated=True)
    timeout_at = model.clock.monotonic() + 300
    model.configure(model.rule(*names))
    model.clock.sleep(293)
    slow_down(model, 1)
    gated_at = []
    model.before_apply = lambda: model.is_gated() and gated_at.append(model.clock.monotonic())
    model.run()
    assert timeout_at <= max(gated_at) < timeout_at + 7


def test_the_gate_times_out_though_the_index_cannot_be_read(model):
    model.configure(model.rule("web:v1"))
    model.run()
    model.api.get(CONFIG_MAP, NAMESPACE, INDEX_NAME)["metadata"]["annotations"][FORMAT] = "99"
    model.join(gated=True)
    model.run()
    assert {outcome.reason for outcome in model.passes[0]} == {"Gated", "NewerState"}
    model.clock.sleep(301)
    model.run()
    assert not model.is_gated()


def test_a_pattern_that_was_never_listed_is_not_warm(model):
    model.push("web:v1")
    model.registry.intercept = lambda request: (503, {}, b"")
    model.join(gated=True)
    model.configure(model.rule("web:v*"))
    model.run()
    assert model.is_gated() and model.rows() == {"web:v*": (0, 1)}

    model.registry.intercept = lambda request: None
    model.run()
    assert not model.is_gated() and model.rows() == {"web:v1": (1, 1)}


def test_a_pattern_that_is_known_to_match_nothing_holds_no_gate(model):
    model.push("web:other")
    model.join(gated=True)
    model.configure(model.rule("web:v*"))
    model.run()
    assert not model.is_gated() and "NoTagChosen" in model.said()


@pytest.mark.parametrize(("answer", "ticks"), [(HTML_404, 3), (not_found(), 1)])
def test_a_doubtful_404_erases_nothing_and_opens_no_gate(model, answer, ticks):
    model.push("web:v1", "web:v2", "api:latest")
    model.join()
    model.configure(model.rule("web:v*", "api:latest"))
    model.run()

    model.registry.intercept = lambda request: answer
    model.unpullable = set(model.pulled)
    model.join("new", gated=True)
    for _ in range(ticks):
        model.run()
    assert model.is_gated("new")
    assert model.rows() == dict.fromkeys(["web:v1", "web:v2", "api:latest"], (1, 2))
    assert "ImageNotFound" not in model.said()

    model.registry.intercept = lambda request: None
    model.unpullable = set()
    model.pulled.clear()
    model.clock.sleep(60)
    model.run()
    assert sorted(model.pulled) == ["api:latest", "web:v1", "web:v2"]
    assert not model.is_gated("new") and model.said() == {}


def test_the_registrys_own_404_is_believed_the_second_time(model):
    model.push("web:v1", "api:latest")
    model.join()
    model.configure(model.rule("web:v*", "api:latest"))
    model.run()
    model.registry.intercept = lambda request: not_found()
    model.run()
    assert set(model.said()) == {"Unconfirmed"}
    model.run()
    assert set(model.said()) == {"ImageNotFound", "NoTagChosen"}


def test_one_broken_manifest_affects_only_its_own_image(model):
    model.push("web:v1", "web:v2", "web:v3", "web:v4", "web:v5", "web:v6")
    model.push("big:latest", size=200_000)
    odd = model.registry.put(b'{"schemaVersion": 2, "artifactType": "x\\ud800"}', "application/json")
    model.registry.tag("odd:latest", odd)
    broken = ("/v3", "/v4", "/v5", "/v6")
    model.registry.intercept = lambda request: (500, {}, b"") if request.path.endswith(broken) else None
    model.join()
    model.configure(model.rule("odd:latest", "web:v*", "big:latest", maxBytes="100k"))
    model.run()
    assert sorted(model.pulled) == ["web:v1", "web:v2"]
    assert set(model.said()) == {"NotAnImage", "TagsUnread", "TooLarge"}


def test_status_says_when_max_bytes_cannot_count_an_image(model):
    model.push("web:v1")
    model.registry.intercept = lambda request: (500, {}, b"") if request.method == "GET" else None
    model.join()
    model.configure(model.rule("web:v1", maxBytes="100k"))
    model.run()
    assert model.said()["Unmeasured"].subject == model.ref("web:v1")


def test_a_pattern_follows_the_platforms_of_its_nodes(model):
    model.push("web:v1.2.0")
    model.push("web:v1.2.0-arm64", platform="linux/arm64")
    model.push("web:v1.2.0-windows", platform="windows/amd64")
    model.join()
    model.configure(model.rule("web:v*"))
    model.run()
    assert model.rows() == {"web:v1.2.0": (1, 1)}

    model.join("arm", gated=True, arch="arm64")
    model.run(Change("create", "", "nodes", name="arm"))
    assert model.rows() == {"web:v1.2.0": (1, 1), "web:v1.2.0-arm64": (1, 1)}
    assert not model.is_gated("arm")


def test_a_pattern_takes_an_index_that_lists_an_sbom_beside_its_image(model):
    registry = model.registry
    sbom = registry.image([b"{}"], config_type="application/spdx+json")
    del sbom["platform"]
    registry.tag("web:v1", registry.index(sbom, registry.image([b"layer"])))
    model.join()
    model.configure(model.rule("web:v*"))
    model.run()
    assert model.rows() == {"web:v1": (1, 1)}


def test_a_push_time_from_a_fast_clock_does_not_hide_later_pushes(model):
    model.push("web:v1")
    model.registry.intercept = lambda request: (403, {}, b"")
    model.join()
    model.configure(model.rule("web:v1"))
    for ahead in (3600, 0):
        model.run(Push(model.registry.host, "web", "v1", received=model.clock.monotonic() + ahead))
    assert model.pulled == ["web:v1", "web:v1"]


def test_a_rollback_is_pulled_even_if_the_index_was_lost_during_the_pull_before_it(model):
    model.configure(model.rule("web:latest"))
    model.join()
    first = model.push("web:latest")
    model.run()

    model.push("web:latest")
    model.run(seconds=0.015)  # Time for one pass.
    assert model.api.all(JOB)
    model.registry.tags["web"]["latest"] = first
    del model.api.objects[CONFIG_MAP, "glowplug-warm"]

    model.run()
    assert model.pulled == ["web:latest"] * 3
    assert model.rows() == {"web:latest": (1, 1)}
