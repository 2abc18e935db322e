"""A slow or failing request affects its own image, and other images only if the whole host is down."""

from types import SimpleNamespace

import pytest

from glowplug.deadline import Deadline
from glowplug.errors import OutOfTime
from glowplug.registry import health, transport
from glowplug.registry.client import Connections
from glowplug.registry.errors import Unreachable
from glowplug.registry.manifests import Descriptor
from glowplug.registry.reference import ImageRef
from tests.support.registries import connect
from tests.support.trickle import ENDLESS, trickling


@pytest.fixture
def short_timeouts(monkeypatch):
    monkeypatch.setattr(transport, "TIMEOUT", 0.2)
    monkeypatch.setattr(transport, "LONG_TIMEOUT", 0.2)


def fail_with(stub, failure):
    if failure == "silence":
        stub.closing.wait()
    if failure in ("silence", "dropped"):
        raise ConnectionError
    return failure, {}, b""


@pytest.mark.parametrize("failure", ["silence", "dropped", 500, 502, 503, 504])
def test_one_failing_manifest_does_not_mark_its_host_down(stub, short_timeouts, monkeypatch, failure):
    stub.intercept = lambda request: "broken" in request.path and fail_with(stub, failure)
    registry = connect()
    with pytest.raises(Unreachable):
        registry.digest(stub.ref("broken"))
    monkeypatch.undo()
    assert registry.digest(stub.v1) == stub.app.digest


@pytest.mark.parametrize("failure", ["silence", "dropped", 503])
def test_a_host_that_fails_a_ping_too_is_left_alone_for_a_while(stub, short_timeouts, monkeypatch, failure):
    monkeypatch.setattr(transport, "PING_TIMEOUT", 0.2)
    stub.intercept = lambda request: fail_with(stub, failure)
    registry = connect()
    with pytest.raises(Unreachable):
        registry.digest(stub.v1)

    stub.intercept = lambda request: None
    with pytest.raises(Unreachable):
        registry.with_deadline(Deadline(60)).digest(stub.v1)

    monkeypatch.undo()
    later = health.time.monotonic() + health.DOWN_SECONDS
    monkeypatch.setattr(health, "time", SimpleNamespace(monotonic=lambda: later))
    assert registry.digest(stub.v1) == stub.app.digest


def test_a_slow_manifest_is_waited_for_once_its_host_is_known_to_be_up(stub, monkeypatch):
    monkeypatch.setattr(transport, "TIMEOUT", 0.2)
    stub.intercept = lambda request: "manifests" in request.path and stub.closing.wait(0.6)
    connections = Connections({})
    assert connect(connections).digest(stub.v1) == stub.app.digest
    assert stub.methods() == ["HEAD", "GET", "HEAD"]
    assert connect(connections).digest(stub.v1) == stub.app.digest
    assert stub.methods() == ["HEAD"]


def test_a_manifest_that_outlasts_the_deadline_fails_instead_of_using_up_every_pass(stub, monkeypatch):
    monkeypatch.setattr(transport, "TIMEOUT", 0.1)
    stub.intercept = lambda request: "manifests" in request.path and fail_with(stub, "silence")
    connections = Connections({})
    for _ in range(2):
        with pytest.raises(Unreachable, match="does not answer in time"):
            connect(connections, seconds=0.6).digest(stub.v1)


def test_a_host_that_answers_only_pings_is_given_up(stub, short_timeouts, monkeypatch):
    monkeypatch.setattr(health, "MAX_TIMEOUTS_IN_A_ROW", 2)
    stub.intercept = lambda request: "manifests" in request.path and fail_with(stub, "silence")
    registry = connect()
    for name in ("first", "second", "third"):
        with pytest.raises(Unreachable):
            registry.digest(stub.ref(name))
    assert not any("third" in request.path for request in stub.requests)


@pytest.mark.parametrize("part", ENDLESS)
def test_a_response_that_trickles_ends_with_the_deadline(part):
    with trickling(part) as host, pytest.raises(OutOfTime):
        connect(seconds=0.3).tags(ImageRef.parse(f"{host}/app"))


@pytest.mark.parametrize("part", ["headers", "body"])
def test_a_layer_that_trickles_ends_with_the_deadline(part):
    layer = Descriptor("sha256:" + "0" * 64, 1_000_000)
    with trickling(part) as host, pytest.raises(OutOfTime):
        list(connect(seconds=0.3).blob(ImageRef.parse(f"{host}/app"), layer))


@pytest.mark.parametrize("part", ["headers", "body"])
def test_a_response_that_trickles_fails_even_without_a_deadline(short_timeouts, monkeypatch, part):
    monkeypatch.setattr(transport, "PING_TIMEOUT", 0.2)
    monkeypatch.setattr(transport, "BODY_SECONDS", 0.3)
    with trickling(part) as host, pytest.raises(Unreachable, match="does not answer in time"):
        connect(seconds=float("inf")).tags(ImageRef.parse(f"{host}/app"))
