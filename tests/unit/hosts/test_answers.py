import io
import json
from types import SimpleNamespace

import functions_framework
import pytest

from glowplug.errors import Unavailable
from glowplug.events import requeue
from glowplug.events.decoding import MAX_BYTES
from glowplug.events.triggers import Requeue, Tick
from glowplug.hosts import aws_lambda, webhook, wsgi
from glowplug.hosts.instance import Instance
from tests.support import payloads as p
from tests.support.hosts import CHECKOUT

ENVIRON = {"GLOWPLUG_WEBHOOK_TOKEN": "hush-token"}
BEARER = {"authorization": "Bearer hush-token"}
DISTRIBUTION = {"content_type": "application/vnd.docker.distribution.events.v2+json"}


def call(body, function="push", method="POST", environ=ENVIRON, stream=None, **headers):
    body = p.text(body).encode()
    headers = {"content_length": str(len(body)), **BEARER, **headers}
    request = {f"{'' if k.startswith('content') else 'HTTP_'}{k.upper()}": v for k, v in headers.items()}
    request |= {"REQUEST_METHOD": method, "wsgi.input": stream or io.BytesIO(body)}
    return webhook.respond(Instance(environ), function, wsgi.to_request(request))


def invoke(event, function="push", context=None):
    return aws_lambda.invoke(Instance(ENVIRON), function, event, context)


def test_an_event_is_acted_on(dispatcher):
    response = call(p.distribution())
    assert (response.status, json.loads(response.body)) == (
        200,
        {"hints": 1, "outcomes": {"done": 1}, "dropped": []},
    )
    assert dispatcher.calls[0].triggers == [f"push registry.test/shop/web:v1@{p.DIGEST}"]


@pytest.mark.parametrize("function", ["push", "tick", "audit"])
@pytest.mark.parametrize("method", ["POST", "GET", "OPTIONS"])
def test_a_stranger_is_refused_unread(dispatcher, function, method):
    stream = io.BytesIO(b"{}")
    assert call("{}", function, method, stream=stream, authorization="Bearer guess").status == 401
    assert "GLOWPLUG_WEBHOOK_TOKEN" in call("{}", function, method, environ={}, stream=stream).body
    assert (stream.tell(), dispatcher.calls) == (0, [])


@pytest.mark.parametrize(
    ("body", "headers", "status"),
    [
        ("{", {}, 400),
        ({"hello": 1}, {}, 400),
        ([1], {}, 400),
        ("[" * 999, {}, 413),
        ("{}", {"content_length": str(MAX_BYTES + 1)}, 413),
        ("{}", {"content_length": "many"}, 400),
        ("{", DISTRIBUTION, 200),
        ("{}", {"content_length": str(MAX_BYTES + 1), **DISTRIBUTION}, 200),
        (p.distribution(repository="UPPER"), {}, 200),
        ({"docker_url": "", "updated_tags": ["v1"]}, {}, 200),
        (p.pubsub("{"), {}, 200),
        ("{", {"user_agent": "CloudPubSub-Google"}, 200),
    ],
)
def test_what_no_retry_can_mend_is_dropped_in_the_senders_way(dispatcher, logged, body, headers, status):
    response = call(body, **headers)
    answer = json.loads(response.body)
    assert response.status == status and (answer.get("dropped") or answer["error"])
    assert "dropped" in logged() and not dispatcher.calls


def test_an_event_that_is_ignored_is_logged_with_the_reason(dispatcher, logged):
    assert call(p.distribution(action="pull")).status == 200
    assert "distribution: the action is not `push`" in logged()


def test_a_body_that_breaks_off_is_asked_for_again(dispatcher):
    response = call(p.distribution(), content_length="100000", **DISTRIBUTION)
    assert response.status == 503 and "broke off" in response.body


def test_a_chunked_body_is_read_only_up_to_the_limit(dispatcher):
    assert call(p.ecr(), transfer_encoding="chunked", content_length="").status == 200
    stream = io.BytesIO(bytes(MAX_BYTES + 100))
    assert call("", stream=stream, transfer_encoding="chunked").status == 413
    assert stream.tell() == MAX_BYTES + 1


@pytest.mark.parametrize("error", [Unavailable("the cluster is down"), KeyError("hush-value")])
def test_what_may_succeed_is_asked_for_again_and_nothing_secret_is_told(dispatcher, logged, error):
    dispatcher.error = error
    secret = p.audit_event("create", "secrets", "a", "b", requestObject={"data": {"key": "hush-value"}})
    response = call(p.sqs(p.audit_batch(secret), json.dumps(secret)[:-9]), "audit")
    assert (response.status, response.headers["Retry-After"]) == (503, "5")
    assert "ERROR" in logged() and "hush" not in logged() + response.body


@pytest.mark.parametrize(
    ("environ", "cause"),
    [
        ({}, "which cluster"),
        ({"GLOWPLUG_TICK_SECONDS": "2m"}, "TICK_SECONDS"),
        ({"GLOWPLUG_QUEUE": "q"}, "queue"),
    ],
)
def test_a_wrong_environment_fails_the_call_with_its_cause(environ, cause):
    response = call("", "tick", environ=ENVIRON | environ)
    assert response.status == 503 and cause in response.body


def test_both_event_grid_handshakes(dispatcher):
    validation = {
        "eventType": "Microsoft.EventGrid.SubscriptionValidationEvent",
        "data": {"validationCode": "7"},
    }
    response = call([validation])
    assert (response.status, json.loads(response.body)) == (200, {"validationResponse": "7"})
    response = call("", method="OPTIONS", webhook_request_origin="eventgrid.azure.net")
    assert (response.status, response.headers["WebHook-Allowed-Origin"]) == (200, "eventgrid.azure.net")
    assert response.headers["WebHook-Allowed-Rate"] and not dispatcher.calls


@pytest.mark.parametrize(
    "body", ["", "{}", "now", "null", p.pubsub("go"), {"message": {"attributes": {"a": "b"}}}]
)
def test_tick_takes_any_body_for_a_tick(dispatcher, body):
    assert call(body, "tick").status == 200
    assert invoke(None if body == "null" else body, "tick")["hints"] == 1
    assert [made.triggers for made in dispatcher.calls] == [["tick"], ["tick"]]


def test_only_tick_takes_a_get(dispatcher):
    assert [call("", function, "GET").status for function in ("tick", "push")] == [200, 405]


def test_lambda_checks_the_callers_of_a_url_and_a_gateway(dispatcher):
    assert (
        invoke(p.function_url(p.ecr()))["statusCode"] == invoke(p.api_gateway(p.ecr()))["statusCode"] == 401
    )
    assert not dispatcher.calls
    assert invoke(p.function_url(p.ecr(), "token=hush-token"))["statusCode"] == 200
    assert invoke(p.api_gateway(p.ecr(), {"token": "hush-token"}))["statusCode"] == 200
    assert invoke(p.api_gateway(p.ecr(), Authorization="Bearer hush-token"))["statusCode"] == 200
    assert len(dispatcher.calls) == 3


def test_an_sqs_batch_is_one_call_within_lambdas_time(dispatcher):
    messages = [requeue.encode(Requeue(name, (Tick(),))).decode() for name in ("warm", "che")]
    context = SimpleNamespace(get_remaining_time_in_millis=lambda: 42_000)
    assert invoke(p.sqs(*messages), "tick", context) == {"batchItemFailures": []}
    assert [(made.triggers, made.seconds) for made in dispatcher.calls] == [
        (["resume warm", "resume che"], 42)
    ]


def test_only_the_messages_that_may_succeed_come_again(dispatcher):
    dispatcher.error = Unavailable("the cluster is down")
    answer = invoke(p.sqs("{", p.ecr(), p.ecr(result="FAILURE"), p.sns_notification(p.ecr())))
    assert answer == {"batchItemFailures": [{"itemIdentifier": "m1"}, {"itemIdentifier": "m3"}]}
    with pytest.raises(Unavailable):
        invoke(p.ecr())
    assert invoke({"hello": 1})["dropped"]


@pytest.mark.parametrize("function", ["push", "tick", "audit"])
@pytest.mark.parametrize("suffix", ["", "_event"])
def test_each_entry_point_under_functions_framework(dispatcher, monkeypatch, function, suffix):
    for name, value in {**ENVIRON, "FUNCTION_TARGET": "", "FUNCTION_SIGNATURE_TYPE": "http"}.items():
        monkeypatch.setenv(name, value)
    app = functions_framework.create_app(
        function + suffix, str(CHECKOUT / "functions" / function / "main.py")
    )
    client, event = app.test_client(), p.eventarc(p.ecr())
    binary = {f"ce-{key}": value for key, value in event.items() if key != "data"}

    assert client.post("/", json=event["data"], headers=binary).status_code == 401
    assert client.post("/", json=event["data"], headers=binary | BEARER).status_code == 200
    assert client.post("/?token=hush-token", json=event).status_code == 200
    assert client.post("/", json=p.eventarc("{"), headers=BEARER).status_code == 200
    assert [(made.function, made.triggers[0][:4]) for made in dispatcher.calls[:2]] == [
        (function, "push")
    ] * 2
    dispatcher.error = Unavailable("the cluster is down")
    assert client.post("/", json=event, headers=BEARER).status_code == 503
