"""The client against API servers that are overloaded or slow."""

import math
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from glowplug.cluster import exec as remote
from glowplug.cluster import transport
from glowplug.cluster.client import Cluster
from glowplug.cluster.endpoint import Endpoint
from glowplug.cluster.errors import ClusterUnavailable
from glowplug.cluster.kinds import POD, ObjectRef
from glowplug.cluster.transport import Transport
from glowplug.deadline import Deadline
from glowplug.errors import OutOfTime
from tests.support.hosts import background
from tests.support.trickle import ENDLESS, trickling

SERVER_TIME = 1_000_000_000


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        self.send_response(200 if self.path == "/ok" else 429)
        self.send_header("Retry-After", "60")
        self.end_headers()

    def date_time_string(self):
        return super().date_time_string(SERVER_TIME)


def transport_to(host):
    return Transport(Endpoint(f"http://{host}", None, authorization=lambda: ""))


def get(client, path, deadline):
    return client.call("GET", path, {}, {}, None, deadline)


@pytest.fixture
def server():
    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.paths = []
    server.client = transport_to(f"127.0.0.1:{server.server_port}")
    with background(server):
        yield server


def test_a_wait_that_outlasts_an_invocation_ends_it_and_binds_the_next(server):
    for deadline in (Deadline(30), Deadline(30)):
        with pytest.raises(OutOfTime):
            get(server.client, "/list", deadline)
        assert not deadline.remaining
    assert server.paths == ["/list"]


def test_a_throttled_watch_holds_back_the_list_that_would_replace_it(server):
    with pytest.raises(ClusterUnavailable):
        server.client.stream("/watch", {}, {}, 30)
    with pytest.raises(OutOfTime):
        get(server.client, "/list", Deadline(30))
    assert server.paths == ["/watch"]


def test_the_api_servers_time_comes_from_its_last_response(server):
    get(server.client, "/ok", Deadline(30))
    assert SERVER_TIME <= server.client.clock.now() < SERVER_TIME + 30


@pytest.mark.parametrize("part", ENDLESS)
def test_a_response_that_trickles_ends_with_the_deadline(monkeypatch, part):
    monkeypatch.setattr(transport, "_GRACE_SECONDS", 0)
    with trickling(part) as host, pytest.raises(OutOfTime):
        get(transport_to(host), "/list", Deadline(0.3))


def test_a_response_that_trickles_fails_even_without_a_deadline(monkeypatch):
    monkeypatch.setattr(transport, "_GRACE_SECONDS", 0)
    monkeypatch.setattr(transport, "_MAX_CALL_SECONDS", 0.3)
    monkeypatch.setattr(transport, "_MAX_ATTEMPTS", 1)
    with trickling("body") as host, pytest.raises(ClusterUnavailable, match="timed out"):
        get(transport_to(host), "/list", Deadline(math.inf))


def test_a_watch_that_trickles_ends():
    with trickling("headers") as host, pytest.raises(ClusterUnavailable, match="timed out"):
        transport_to(host).stream("/watch", {}, {}, 0.3)


def test_an_exec_that_trickles_ends_with_the_deadline():
    with trickling("headers") as host, pytest.raises(OutOfTime):
        cluster = Cluster(transport_to(host), Deadline(0.3))
        list(remote.stream(cluster, ObjectRef(POD, "a", "b"), "main", ["true"]))
