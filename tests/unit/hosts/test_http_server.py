"""The HTTP server of `serve`, with clients that stall or send too much."""

import socket
from contextlib import ExitStack, contextmanager, suppress
from threading import Thread

import pytest
import urllib3

from glowplug.events.decoding import MAX_BYTES
from glowplug.hosts import http_server
from glowplug.hosts.server import Server
from tests.support import payloads
from tests.support.hosts import post
from tests.support.waiting import eventually

TOKEN = "hush"
AUTHORIZED = f"POST /push?token={TOKEN} HTTP/1.1\r\nHost: glowplug\r\n"
STRANGER = "POST /push HTTP/1.1\r\nHost: glowplug\r\n"
STALLED_REQUESTS = {
    "nothing": "",
    "headers": STRANGER + "X-Unfinished: ",
    "a stranger's body": STRANGER + "Content-Length: 100\r\n\r\n{",
    "a body": AUTHORIZED + "Content-Length: 100\r\n\r\n{",
}


@contextmanager
def serving():
    """Yields the HTTP server of a `serve` that has neither a timer nor a cluster."""
    http = Server({"GLOWPLUG_WEBHOOK_TOKEN": TOKEN}, "127.0.0.1", 0)._http
    http.url = f"http://127.0.0.1:{http.bind_addr[1]}"
    Thread(target=http.serve, daemon=True).start()
    try:
        yield http
    finally:
        http.stop()


def send(http, text):
    client = socket.create_connection(http.bind_addr, timeout=30)
    client.sendall(text.encode())
    return client


def status_of(client):
    return int(client.recv(4096).split()[1])


@pytest.mark.parametrize("stalled_in", STALLED_REQUESTS)
def test_stalled_clients_keep_nobody_waiting(dispatcher, monkeypatch, stalled_in):
    monkeypatch.setattr(http_server, "_SILENCE_SECONDS", 600)
    monkeypatch.setattr(http_server, "RECEIVE_SECONDS", 600)
    with serving() as http, ExitStack() as clients:
        for _ in range(50):
            clients.enter_context(send(http, STALLED_REQUESTS[stalled_in]))
        assert urllib3.request("GET", f"{http.url}/healthz", timeout=30).status == 200
        assert post(f"{http.url}/push", payloads.ecr(), TOKEN).status == 200


def test_with_too_many_clients_the_one_that_stalled_first_is_dropped(dispatcher, monkeypatch):
    monkeypatch.setattr(http_server, "MAX_REQUESTS", 1)
    monkeypatch.setattr(http_server, "_SILENCE_SECONDS", 600)
    with serving() as http, send(http, "") as stalled:
        eventually(lambda: http._active and http._active[0].client.is_receiving)
        assert urllib3.request("GET", f"{http.url}/healthz").status == 200
        assert status_of(stalled) == 408


@pytest.mark.parametrize(("stalled_in", "status"), [("headers", 408), ("a body", 503)])
def test_a_request_that_trickles_is_ended(dispatcher, monkeypatch, stalled_in, status):
    monkeypatch.setattr(http_server, "RECEIVE_SECONDS", 0.3)
    with serving() as http, send(http, STALLED_REQUESTS[stalled_in]) as client:
        client.settimeout(0.1)
        answer = None
        while answer is None:
            with suppress(TimeoutError):
                answer = status_of(client)
            with suppress(OSError):
                client.sendall(b" ")
        assert answer == status


@pytest.mark.parametrize(
    ("start", "length", "status"),
    [(AUTHORIZED, MAX_BYTES + 1, 413), (AUTHORIZED, 10**12, 413), (STRANGER, MAX_BYTES, 401)],
)
def test_a_request_is_refused_before_its_body_is_sent(dispatcher, start, length, status):
    with serving() as http, send(http, f"{start}Content-Length: {length}\r\n\r\n") as client:
        assert status_of(client) == status


def test_a_client_that_sends_a_refused_body_anyway_still_gets_the_answer(dispatcher):
    with serving() as http:
        assert post(f"{http.url}/push", bytes(MAX_BYTES)).status == 401
        assert post(f"{http.url}/push", bytes(MAX_BYTES + 1), TOKEN).status == 413


def test_large_bodies_share_a_budget_that_small_ones_do_not_need(dispatcher, monkeypatch):
    monkeypatch.setattr(http_server, "SHARED_BYTES", 1_000_000)
    large = payloads.text(payloads.ecr()).encode() + b" " * 800_000
    with serving() as http:
        with send(http, AUTHORIZED + "Content-Length: 2000000\r\n\r\n" + " " * 900_000):
            eventually(lambda: http.budget._available < 300_000)
            assert post(f"{http.url}/push", large, TOKEN).status == 503
            assert post(f"{http.url}/push", payloads.ecr(), TOKEN).status == 200
        eventually(lambda: http.budget._available == 1_000_000)
        assert post(f"{http.url}/push", large, TOKEN).status == 200


def test_one_connection_serves_request_after_request(dispatcher):
    body = payloads.text(payloads.ecr()).encode()
    with serving() as http, urllib3.connection_from_url(http.url, retries=False) as pool:
        for sent in (body, iter([body[:9], body[9:]]), body):
            response = pool.request("POST", f"/push?token={TOKEN}", body=sent)
            assert response.status == 200 and "Connection" not in response.headers
