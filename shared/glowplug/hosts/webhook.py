"""A function over HTTP, on any host: authenticate, read, act, and answer as the sender needs it."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from glowplug.errors import GlowplugError
from glowplug.events.decoding import BadEvent, TooLarge
from glowplug.events.reading import Reading
from glowplug.events.request import Request
from glowplug.events.senders import distribution
from glowplug.hosts.instance import Instance, causes, read_for, report
from glowplug.logs import log

_NOTHING_CONFIGURED = (
    "no way to check callers is configured: set GLOWPLUG_WEBHOOK_TOKEN, or GLOWPLUG_AUTH=platform "
    "if the platform checks them"
)
_PUBSUB_AGENTS = ("APIs-Google", "CloudPubSub-Google")


@dataclass(frozen=True)
class Response:
    status: int
    body: str
    headers: Mapping[str, str] = field(default_factory=dict)


def answer(status: int, body: Mapping[str, object], headers: Mapping[str, str] | None = None) -> Response:
    return Response(status, json.dumps(body) + "\n", {"Content-Type": "application/json", **(headers or {})})


def respond(instance: Instance, function: str, request: Request, seconds: float | None = None) -> Response:
    return guarded(instance, request, lambda: _respond(instance, function, request, seconds))


def guarded(instance: Instance, request: Request, route: Callable[[], Response]) -> Response:
    """Calls `route` only for a caller who has proved who they are."""
    try:
        allowed = instance.authenticator.allows(request)
    except BadEvent as fault:  # A signature cannot be checked over this body.
        return _rejected(fault)
    except Exception as error:
        report(error)
        return _try_again("callers cannot be checked now; the log says why")
    if not allowed:
        cause = _NOTHING_CONFIGURED if instance.authenticator.refuses_all else "no valid token or signature"
        log("WARNING", f"refused a caller: {cause}")
        return answer(401, {"error": cause}, {"WWW-Authenticate": "Bearer"})
    try:
        return route()
    except Exception as error:
        return answer(500, {"error": str(report(error))})


def act(instance: Instance, function: str, reading: Reading, seconds: float | None = None) -> Response:
    """A failed pull is no failed delivery: the answer is 200 once the event need not come again."""
    try:
        outcomes = instance.handle(function, reading.triggers, reading.event_id, seconds)
    except GlowplugError as error:
        return _try_again(str(error))
    if reading.handshake:
        return answer(200, reading.handshake.reply)
    return answer(200, {"hints": len(reading.triggers), "outcomes": outcomes, "dropped": causes(reading)})


def _respond(instance: Instance, function: str, request: Request, seconds: float | None) -> Response:
    methods = ("POST", "GET", "OPTIONS") if function == "tick" else ("POST", "OPTIONS")
    allow = {"Allow": ", ".join(methods)}
    if request.method not in methods:
        return answer(405, {"error": "events are sent with POST"}, allow)
    if request.method == "OPTIONS":
        return answer(200, {}, allow | _consent(request))
    try:
        reading = read_for(function, request.body(), request.headers)
    except BadEvent as fault:
        log("WARNING", f"dropped a request: {fault}", function=function)
        reading = Reading(faults=[fault])
    if reading.faults and not reading.triggers and not _would_retry(request, reading):
        return _rejected(reading.faults[0])
    return act(instance, function, reading, seconds)


def _would_retry(request: Request, reading: Reading) -> bool:
    """Whether a 4xx would do harm. distribution and Pub/Sub repeat it for days, and Quay switches off."""
    return (
        reading.is_known
        or request.headers.get("content-type", "").startswith(distribution.CONTENT_TYPE)
        or request.headers.get("user-agent", "").startswith(_PUBSUB_AGENTS)
        or "x-goog-pubsub-message-id" in request.headers
    )


def _consent(request: Request) -> dict[str, str]:
    """The CloudEvents handshake, which Event Grid uses."""
    origin = request.headers.get("webhook-request-origin", "")
    if not (origin and origin.isascii() and origin.isprintable()):
        return {}
    return {"WebHook-Allowed-Origin": origin, "WebHook-Allowed-Rate": "*"}


def _rejected(fault: BadEvent) -> Response:
    return answer(413 if isinstance(fault, TooLarge) else 400, {"error": str(fault)})


def _try_again(cause: str) -> Response:
    return answer(503, {"error": cause}, {"Retry-After": "5"})
