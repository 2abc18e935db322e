"""Entry points for functions-framework, which is what Cloud Run functions run.

Lambda imports this module too, from a bundle without the framework. So flask is imported only when needed.
"""

import os
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from glowplug.hosts import webhook, wsgi
from glowplug.hosts.incoming import parse_for
from glowplug.hosts.instance import Instance

if TYPE_CHECKING:
    import flask


def http(function: str) -> Callable[["flask.Request"], "flask.Response"]:
    instance = Instance(os.environ)

    def entry_point(flask_request: "flask.Request") -> "flask.Response":
        request = wsgi.to_request(flask_request.environ)
        response = webhook.respond(instance, function, request)
        return _to_flask(response)

    return entry_point


def cloud_event(function: str) -> Callable[[Any], None]:
    instance = Instance(os.environ)

    def entry_point(event: Any) -> None:
        _handle_cloud_event(instance, function, event)

    # The framework remembers a function's signature type under the function's name.
    entry_point.__name__ = f"{function}_event"
    framework = sys.modules.get("functions_framework")
    if framework:
        framework.cloud_event(entry_point)
    return entry_point


def _handle_cloud_event(instance: Instance, function: str, event: Any) -> None:
    import flask

    def handle() -> webhook.HttpResponse:
        structured = {**event.get_attributes(), "data": event.get_data()}
        parsed = parse_for(function, structured)
        return webhook.handle_event(instance, function, parsed)

    # The event came over HTTP, so its caller is checked like any other. The framework has read the body.
    request = wsgi.to_request(flask.request.environ)
    request = replace(request, body=flask.request.get_data)
    response = webhook.if_authenticated(instance, request, handle)
    if response.status != 200:
        flask.abort(_to_flask(response))  # The framework ignores a return value.


def _to_flask(response: webhook.HttpResponse) -> "flask.Response":
    import flask

    body = response.body.encode()
    headers = {**response.headers, "Content-Length": str(len(body))}
    # The body is streamed. Otherwise the framework first reads the whole request, even one that we refused.
    return flask.Response(iter([body]), response.status, headers)
