"""Many images, and registries that are too slow for one invocation."""

import time

import pytest

from glowplug.events.triggers import Tick
from glowplug.manager.dispatcher import Dispatcher
from tests.support import warm
from tests.support.registries import StubRegistry
from tests.support.warm import failures, rule, started

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("warm-large")]


@pytest.fixture
def registry(monkeypatch):
    monkeypatch.setattr(StubRegistry, "request_queue_size", 64)
    with StubRegistry() as stub:
        yield stub


def push_many(registry, count):
    names = [f"team/service-{number:05}:v1" for number in range(count)]
    for name in names:
        registry.push(name, name.encode(), labels={"id": name})
    return [f"{registry.host}/{name}" for name in names]


def deploy(glowplug, images):
    for start in range(0, len(images), 200):
        labels = {"app": f"app-{start}"}
        containers = [
            {"name": f"c{n}", "image": image} for n, image in enumerate(images[start : start + 200])
        ]
        template = {"metadata": {"labels": labels}, "spec": {"containers": containers}}
        glowplug.admin.apply(
            {
                "apiVersion": "apps/v1",
                "kind": "Deployment",
                "metadata": {"name": labels["app"], "namespace": glowplug.namespace},
                "spec": {"replicas": 0, "selector": {"matchLabels": labels}, "template": template},
            }
        )


@pytest.mark.timeout(900)
@pytest.mark.parametrize("count", [1001, 20_000])
def test_a_large_index_is_sharded_and_removed_again(glowplug, registry, fleet, count):
    fleet.join()
    images = push_many(registry, count)
    source = {"from": "workloads", "namespace": glowplug.namespace, "maxBytes": "2k"}
    glowplug.install({"warm": [rule([], fleet.selector, **source)]})
    deploy(glowplug, images)

    assert {reason for _, reason in failures(glowplug.sync(timeout=800))} == {"TooLarge"}
    rows = glowplug.status()["capabilities"]["warm"]["items"]
    assert [row["name"] for row in rows if row["facts"]["bytes"]] == images
    assert rows[0]["ready"] == 1
    assert sum("-images-" in name for name in warm.records(glowplug)) == 32

    glowplug.configure({"podTemplate": {}})
    glowplug.sync()
    assert warm.records(glowplug) == []


def test_short_ticks_make_progress_against_a_slow_registry(glowplug, registry, fleet):
    fleet.hold(fleet.join())
    images = push_many(registry, 140)
    glowplug.install({"warm": [rule(images, fleet.selector)]})
    registry.intercept = lambda request: time.sleep(0.4)

    dispatcher = Dispatcher(glowplug.connection, None, tick_seconds=10)
    assert started(dispatcher.handle("tick", [Tick()]))
    for _ in range(2):
        dispatcher.handle("tick", [Tick()])
    rows = glowplug.status()["capabilities"]["warm"]["items"]
    assert [row["name"] for row in rows if row["facts"].get("bytes")] == images
