"""Senders act on the status of an answer, so every host keeps these methods and statuses."""

import pytest
import urllib3

from tests.support import payloads
from tests.support.hosts import aws_lambda, functions_framework, post, serve

pytestmark = pytest.mark.starts_hosts

TOKEN = "right"
FUNCTIONS = ["push", "tick", "audit"]
EVENTS = {
    "push": payloads.ecr(),
    "tick": {},
    "audit": payloads.audit_batch(payloads.audit_event()),
}
TOO_LARGE = b" " * (16 * 2**20 + 1)

# What is sent, and the status from each function. `statuses` below says how each is sent.
STATUSES = {
    "an event": {"push": 200, "tick": 200, "audit": 200},
    "an event, with the token in the URL": {"push": 200, "tick": 200, "audit": 200},
    "an event, with no token": {"push": 401, "tick": 401, "audit": 401},
    "an event, with a wrong token": {"push": 401, "tick": 401, "audit": 401},
    # A scheduler sends whatever its user typed.
    "not an event": {"push": 400, "tick": 200, "audit": 400},
    # Pub/Sub would repeat a refused message for days.
    "not an event, from Pub/Sub": {"push": 200, "tick": 200, "audit": 200},
    "more than 16 MiB": {"push": 413, "tick": 413, "audit": 413},
    "GET": {"push": 405, "tick": 200, "audit": 405},
    "GET, with no token": {"push": 401, "tick": 401, "audit": 401},
}


def request(method, url, token=TOKEN):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return urllib3.request(method, url, headers=headers, timeout=120, retries=False)


def statuses(url, function):
    event = EVENTS[function]
    answers = {
        "an event": post(url, event, TOKEN),
        "an event, with the token in the URL": post(f"{url}?token={TOKEN}", event),
        "an event, with no token": post(url, event),
        "an event, with a wrong token": post(url, event, "wrong"),
        "not an event": post(url, b"hello", TOKEN),
        "not an event, from Pub/Sub": post(url, payloads.pubsub("hello"), TOKEN),
        "more than 16 MiB": post(url, TOO_LARGE, TOKEN),
        "GET": request("GET", url),
        "GET, with no token": request("GET", url, token=None),
    }
    return {case: answer.status for case, answer in answers.items()}


def check_function(url, function):
    assert statuses(url, function) == {case: expected[function] for case, expected in STATUSES.items()}
    assert post(url, EVENTS[function], TOKEN).json().keys() >= {"hints", "outcomes", "dropped"}
    assert post(url, EVENTS[function]).json().keys() >= {"error"}


def check_other_methods(url):
    assert request("OPTIONS", url).status == 200
    for method in ("PUT", "PATCH", "DELETE"):
        assert request(method, url).status == 405


@pytest.fixture
def environ(cluster):
    cluster.install({"warm": []})
    return cluster.environ | {"GLOWPLUG_WEBHOOK_TOKEN": TOKEN}


def test_serve(environ):
    with serve(environ, "--interval=0") as server:
        for function in FUNCTIONS:
            check_function(f"{server}/{function}", function)
            check_other_methods(f"{server}/{function}")
        assert request("GET", f"{server}/healthz", token=None).status == 200
        assert request("HEAD", f"{server}/healthz", token=None).status == 200
        assert request("GET", f"{server}/metrics").status == 200
        assert request("GET", f"{server}/metrics").headers["Content-Type"].startswith("text/plain")
        assert request("GET", f"{server}/metrics", token=None).status == 401
        assert request("GET", f"{server}/").status == 404
        assert request("POST", f"{server}/other").status == 404


@pytest.mark.parametrize("function", FUNCTIONS)
def test_cloud_run(environ, function):
    with functions_framework(function, environ) as url:
        check_function(url, function)
        check_other_methods(url)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_a_lambda_function_url(environ, function):
    with aws_lambda(function, environ) as url:
        check_function(url, function)
        # Events from AWS itself need no token.
        assert url.invoke(EVENTS[function]).keys() >= {"hints", "outcomes", "dropped"}
        assert url.invoke(payloads.sqs(EVENTS[function])) == {"batchItemFailures": []}


def test_an_event_that_could_not_be_handled_is_asked_for_again(environ):
    with aws_lambda("push", environ | {"KUBECONFIG": "/no/such/file"}) as url:
        answer = post(url, EVENTS["push"], TOKEN)
        assert answer.status == 503
        assert "Retry-After" in answer.headers
        assert url.invoke(payloads.sqs(EVENTS["push"])) == {"batchItemFailures": [{"itemIdentifier": "m0"}]}


def test_a_cloud_event_function(environ):
    event = payloads.eventarc(EVENTS["push"])
    structured = {"Content-Type": "application/cloudevents+json"}
    with functions_framework("push_event", environ) as url:
        assert post(url, event, TOKEN, structured).status == 200
        assert post(url, event, "wrong", structured).status == 401
