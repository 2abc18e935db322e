import random

import pytest

from glowplug.capabilities.warm.auto.series import has_tag, series_of
from glowplug.events.triggers import Push
from tests.support.workloads import deployed

DAY = 86400


@pytest.mark.parametrize(
    ("running", "followed_by", "not_by"),
    [
        ("v1.9.3-alpine", "v1.10.0-alpine", "buildcache v1.10.0-windows pr-17-c3d9e8a v1.10.0 v1.10-alpine"),
        (
            "main-4f2a9c1",
            "main-b07e5d3 main-1234567 main-abcdefa",
            "buildcache pr-17-c3d9e8a dev-b07e5d3 main",
        ),
        ("main-1234567", "main-b07e5d3", "main-latest"),
        ("1.2.3", "1.2.4 10.0.0", "v1.2.4 1.2.4-rc1 1.2.4-arm64 latest"),
        ("build-999999", "build-1000000", "build-x"),
        ("v1.2.0-5-g4f2a9c1", "v1.3.0-12-gb07e5d3", "v1.3.0"),
        ("a" * 40, "0b" * 20, f"sha256-{'a' * 64}.sig"),
        ("2026-01-31_amd64", "2026-02-01_amd64", "2026-02-01_arm64"),
    ],
)
def test_a_successor_has_the_running_tags_shape(running, followed_by, not_by):
    series = series_of(f"example.com/web:{running}", "")
    tags = [*followed_by.split(), *not_by.split()]
    assert [tag for tag in tags if has_tag(series, tag)] == followed_by.split()


def test_every_commit_follows_every_other():
    dice = random.Random(1)
    for _ in range(2000):
        running, pushed = (f"main-{dice.getrandbits(28):07x}" for _ in range(2))
        assert has_tag(series_of(f"example.com/web:{running}", ""), pushed)


@pytest.mark.parametrize("image", ["web:latest", "web:stable", f"web@sha256:{'a' * 64}"])
def test_a_name_without_a_version_has_no_series(image):
    assert series_of(image, "") is None


@pytest.fixture
def running(teams):
    teams.node(labels={"pool": "web"})
    teams.node("other")
    teams.push("web:v0.9", "web:v1.0", "web:v7.0")
    teams.deploy("web:v1.0", nodeSelector={"pool": "web"})
    teams.run()
    assert teams.pulled == ["web:v1.0"]
    teams.pulled.clear()
    return teams


def test_a_push_is_warmed_on_the_workloads_nodes_and_its_rollout_needs_no_pull(running):
    running.release("web:v1.1", "web:buildcache", "api:v1.1")
    assert running.on_nodes() == {"node": {"web:v1.0", "web:v1.1"}}

    running.deploy("web:v1.1", nodeSelector={"pool": "web"})
    running.run(deployed("shop"))
    assert running.pulled == ["web:v1.1"]
    assert ("web", "web:v1.1 is on every node that could run it") in running.events("Warmed")


def test_a_tick_finds_a_lost_push(running):
    running.push("web:v1.1", "web:v1.1-debug")
    running.run()
    assert running.pulled == ["web:v1.1"]


def test_a_successor_expires_unless_it_is_deployed(running):
    running.release("web:v1.1", "web:v1.2")
    running.deploy("web:v1.1", nodeSelector={"pool": "web"})
    running.clock.sleep(DAY - 100)
    running.run()
    assert set(running.rows()) == {"web:v1.0", "web:v1.1", "web:v1.2"}

    running.clock.sleep(200)
    running.run()
    running.run()
    assert set(running.rows()) == {"web:v1.0", "web:v1.1"}


def test_a_late_event_displaces_no_newer_tag(running):
    running.push("web:v1.1")
    pushed = running.clock.monotonic()
    running.release("web:v1.2", "web:v1.3", "web:v1.4")
    running.run(Push(running.registry.host, "web", "v1.1", at=pushed, received=pushed + 5))
    assert sorted(running.pulled) == ["web:v1.2", "web:v1.3", "web:v1.4"]


@pytest.mark.parametrize("are_lost", [False, True])
def test_a_flood_keeps_only_the_newest_few(running, are_lost):
    flood = [f"web:v1.{n}" for n in range(1, 41)]
    if are_lost:
        running.push(*flood)
    else:
        running.release(*flood)
    running.run()
    running.run()
    assert sorted(running.pulled) == ["web:v1.38", "web:v1.39", "web:v1.40"]


def test_pushing_the_running_tag_again_displaces_no_successor(running):
    running.release("web:v1.1")
    running.release("web:v1.0")
    assert running.rows() == {"web:v1.0": (1, 1), "web:v1.1": (1, 1)}


@pytest.mark.parametrize(("follow", "pulled"), [("none", []), ("rc-*", ["web:rc-blue"])])
def test_a_team_may_say_what_to_follow(running, follow, pulled):
    running.deploy("web:v1.0", nodeSelector={"pool": "web"}, annotations={"glowplug.dev/follow": follow})
    running.run()
    running.release("web:v1.1", "web:rc-blue")
    assert running.pulled == pulled


def test_a_listing_that_comes_back_empty_does_not_make_old_tags_new(running):
    empty = (200, {}, b'{"tags": []}')
    running.registry.intercept = lambda request: empty if "/tags/" in request.path else None
    running.run()
    running.registry.intercept = lambda request: None
    running.run()
    assert running.pulled == []


def test_a_tick_asks_about_only_a_sample_of_many_images(teams):
    teams.node()
    for n in range(150):
        teams.push(f"app{n}:v1")
        teams.deploy(f"app{n}:v1", name=f"app{n}")
    teams.run()
    assert len(teams.pulled) == 150
    teams.registry.methods()
    teams.api.writes.clear()
    teams.run()
    assert sorted(teams.registry.methods()) == ["GET"] * 100 + ["HEAD"] * 100
    assert teams.api.writes == []
