"""A function over HTTP, on any host: authenticate, parse, handle, and respond as the sender needs it."""

import json
from collections.abc import Callable, Mapping

from msgspec import Struct, field

from glowplug.errors import GlowplugError, Unavailable
from glowplug.events.decoding import BadEvent, TooLarge
from glowplug.events.http_request import HttpRequest
from glowplug.events.parser import ParsedEvent
from glowplug.events.sender import all_senders
from glowplug.hosts.failures import log_failure
from glowplug.hosts.incoming import parse_for, summary
from glowplug.hosts.instance import Instance
from glowplug.logs import log

_NOTHING_CONFIGURED = (
    "no way to check callers is configured: set GLOWPLUG_WEBHOOK_TOKEN, or GLOWPLUG_AUTH=platform "
    "if the platform checks them"
)
_PUBSUB_USER_AGENTS = ("APIs-Google", "CloudPubSub-Google")


class HttpResponse(Struct, frozen=True):
    status: int
    body: str
    headers: Mapping[str, str] = field(default_factory=dict)


def json_response(
    status: int,
    body: Mapping[str, object],
    headers: Mapping[str, str] | None = None,
) -> HttpResponse:
    all_headers = {"Content-Type": "application/json"}
    all_headers.update(headers or {})
    return HttpResponse(status, json.dumps(body) + "\n", all_headers)


def retry_later(cause: str) -> HttpResponse:
    return json_response(503, {"error": cause}, {"Retry-After": "5"})


def respond(
    instance: Instance,
    function: str,
    request: HttpRequest,
    seconds: float | None = None,
) -> HttpResponse:
    """`seconds` is the time that the platform leaves this invocation, if it says."""

    def handle() -> HttpResponse:
        return _handle_request(instance, function, request, seconds)

    return if_authenticated(instance, request, handle)


def if_authenticated(
    instance: Instance,
    request: HttpRequest,
    handle: Callable[[], HttpResponse],
) -> HttpResponse:
    """Calls `handle` only if the caller is allowed. It never raises."""
    try:
        is_allowed = instance.authenticator.allows(request)
    except BadEvent as error:  # The body cannot be read, so its signature cannot be checked.
        return _reject(error)
    except Exception as error:
        log_failure(error)
        return retry_later("callers cannot be checked now; the log says why")
    if not is_allowed:
        return _unauthorized(instance)

    try:
        return handle()
    except Unavailable as error:
        log("WARNING", f"asked a caller to try again: {error}")
        return retry_later(str(error))
    except Exception as error:
        return json_response(500, {"error": str(log_failure(error))})


def handle_event(
    instance: Instance,
    function: str,
    event: ParsedEvent,
    seconds: float | None = None,
) -> HttpResponse:
    """Responds with 200 whenever the event need not be sent again, even if a pull has failed."""
    try:
        outcomes = instance.handle(function, event.triggers, event.event_id, seconds)
    except GlowplugError as error:
        return retry_later(str(error))
    if event.handshake:
        return json_response(200, event.handshake.reply)
    return json_response(200, summary(event, outcomes))


def _handle_request(
    instance: Instance,
    function: str,
    request: HttpRequest,
    seconds: float | None,
) -> HttpResponse:
    methods = ["POST", "GET", "OPTIONS"] if function == "tick" else ["POST", "OPTIONS"]
    allow_header = {"Allow": ", ".join(methods)}
    if request.method not in methods:
        return json_response(405, {"error": "events are sent with POST"}, allow_header)
    if request.method == "OPTIONS":
        return json_response(200, {}, allow_header | _validation_headers(request))

    event = _parse_request(function, request)
    is_unreadable = event.errors and not event.triggers
    if is_unreadable and not _rejecting_does_harm(request, event):
        return _reject(event.errors[0])
    return handle_event(instance, function, event, seconds)


def _parse_request(function: str, request: HttpRequest) -> ParsedEvent:
    try:
        return parse_for(function, request.body(), request.headers)
    except BadEvent as error:
        log("WARNING", f"dropped a request: {error}", function=function)
        return ParsedEvent(errors=[error])


def _rejecting_does_harm(request: HttpRequest, event: ParsedEvent) -> bool:
    """After a 4xx, distribution and Pub/Sub repeat the event for days, and Quay turns the webhook off."""
    if event.is_known or _is_from_pubsub(request):
        return True
    content_type = request.header("content-type")
    for sender in all_senders():
        if sender.content_type and content_type.startswith(sender.content_type):
            return True
    return False


def _is_from_pubsub(request: HttpRequest) -> bool:
    if "x-goog-pubsub-message-id" in request.headers:
        return True
    return request.header("user-agent").startswith(_PUBSUB_USER_AGENTS)


def _validation_headers(request: HttpRequest) -> dict[str, str]:
    """The answer to the CloudEvents handshake, which Event Grid uses."""
    origin = request.header("webhook-request-origin")
    is_safe_to_echo = origin.isascii() and origin.isprintable()
    if not origin or not is_safe_to_echo:
        return {}
    return {"WebHook-Allowed-Origin": origin, "WebHook-Allowed-Rate": "*"}


def _unauthorized(instance: Instance) -> HttpResponse:
    cause = "no valid token or signature"
    if instance.authenticator.refuses_all:
        cause = _NOTHING_CONFIGURED
    log("WARNING", f"refused a caller: {cause}")
    return json_response(401, {"error": cause}, {"WWW-Authenticate": "Bearer"})


def _reject(error: BadEvent) -> HttpResponse:
    status = 413 if isinstance(error, TooLarge) else 400
    return json_response(status, {"error": str(error)})
