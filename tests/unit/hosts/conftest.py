import logging
from types import SimpleNamespace

import pytest

from glowplug.hosts.instance import Instance
from glowplug.reconcile.outcome import done


@pytest.fixture
def dispatcher(monkeypatch):
    """Takes the dispatcher's place in every instance: it keeps `calls`, and raises `error` if one is set."""

    def handle(function, triggers, event_id, seconds):
        if fake.error:
            raise fake.error
        fake.calls.append(
            SimpleNamespace(function=function, triggers=list(map(str, triggers)), seconds=seconds)
        )
        return [done("node/a", "Warm")]

    fake = SimpleNamespace(calls=[], error=None, handle=handle)
    monkeypatch.setattr(Instance, "dispatcher", lambda self: fake)
    return fake


@pytest.fixture
def logged(caplog, monkeypatch):
    """Gives all that Glowplug has logged."""
    logger = logging.getLogger("glowplug")
    monkeypatch.setattr(logger, "handlers", [caplog.handler])
    with caplog.at_level(logging.INFO, "glowplug"):
        yield lambda: caplog.text
