"""The client against a server that is overloaded."""

from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from glowplug.cluster.endpoint import Endpoint
from glowplug.cluster.errors import ClusterUnavailable
from glowplug.cluster.transport import Transport
from glowplug.deadline import Deadline
from glowplug.errors import OutOfTime
from tests.support.hosts import background


class Throttling(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        self.send_response(429)
        self.send_header("Retry-After", "60")
        self.end_headers()


@pytest.fixture
def server():
    server = HTTPServer(("127.0.0.1", 0), Throttling)
    server.asked, server.transport = (
        [],
        Transport(Endpoint(f"http://127.0.0.1:{server.server_port}", None, str)),
    )
    with background(server):
        yield server


def test_a_wait_that_outlasts_an_invocation_ends_it_and_binds_the_next(server):
    for deadline in (Deadline(30), Deadline(30)):
        with pytest.raises(OutOfTime):
            server.transport.call("GET", "/list", {}, {}, None, deadline)
        assert not deadline.remaining
    assert server.asked == ["/list"]


def test_a_throttled_watch_holds_back_the_list_that_would_replace_it(server):
    with pytest.raises(ClusterUnavailable):
        server.transport.stream("/watch", {}, {}, 30)
    with pytest.raises(OutOfTime):
        server.transport.call("GET", "/list", {}, {}, None, Deadline(30))
    assert server.asked == ["/watch"]
