import pytest

from tests.support.registries import StubRegistry
from tests.unit.warm.model import Clock, Model


@pytest.fixture
def model(monkeypatch):
    clock = Clock()
    monkeypatch.setattr("glowplug.deadline.time", clock)
    monkeypatch.setattr(StubRegistry, "request_queue_size", 64)
    with StubRegistry() as registry:
        yield Model(registry, clock)
