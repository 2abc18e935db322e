"""The events in which Lambda presents an HTTP request: function URLs, API Gateway (v1, v2) and ALB."""

from functools import cache
from urllib.parse import quote

from glowplug.events.decoding import check_size, from_base64
from glowplug.events.fields import Json, list_at, object_at, text_at
from glowplug.events.http_request import HttpRequest


def is_request(event: Json) -> bool:
    """When in doubt this says yes, because only a request has its caller checked. IAM covers other events."""
    return "requestContext" in event or "httpMethod" in event or "rawPath" in event


def to_request(event: Json) -> HttpRequest:
    method = text_at(event, "requestContext", "http", "method") or text_at(event, "httpMethod")
    headers = _named_values(event, "headers", "multiValueHeaders")
    return HttpRequest(
        method=method or "POST",
        headers={name.lower(): value for name, value in headers},
        query=text_at(event, "rawQueryString") or _query(event),
        body=cache(lambda: _body(event)),
    )


def _body(event: Json) -> bytes:
    text = text_at(event, "body")
    is_base64 = event.get("isBase64Encoded")
    body = from_base64(text) if is_base64 else text.encode(errors="replace")
    check_size(len(body))
    return body


def _query(event: Json) -> str:
    # API Gateway decodes the values, and a load balancer does not.
    is_decoded = "elb" not in object_at(event, "requestContext")
    parameters = []
    for name, value in _named_values(event, "queryStringParameters", "multiValueQueryStringParameters"):
        if is_decoded:
            value = quote(value, errors="replace")
        parameters.append(f"{name}={value}")
    return "&".join(parameters)


def _named_values(event: Json, single_key: str, multiple_key: str) -> list[tuple[str, str]]:
    """An event has headers and parameters with one value for each name, with a list of values, or both."""
    pairs = []
    for name in object_at(event, multiple_key):
        for value in list_at(event, multiple_key, name):
            pairs.append((name, value))
    pairs += object_at(event, single_key).items()
    return [(name, value) for name, value in pairs if isinstance(value, str)]
