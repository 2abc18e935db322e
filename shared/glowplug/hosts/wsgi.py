"""Converts requests from WSGI and responses to it. functions-framework and `serve` both speak it."""

import io
from collections.abc import Callable, Mapping
from functools import cache
from http import HTTPStatus
from typing import Any

from glowplug.errors import Unavailable
from glowplug.events.decoding import MAX_BYTES, BadEvent, check_size
from glowplug.events.http_request import HttpRequest
from glowplug.hosts.webhook import HttpResponse

_PIECE_BYTES = 256 << 10


def to_request(environ: Mapping[str, Any]) -> HttpRequest:
    return HttpRequest(
        method=environ["REQUEST_METHOD"],
        headers=_headers(environ),
        query=environ.get("QUERY_STRING", ""),
        body=cache(lambda: _read_body(environ)),
    )


def send(
    response: HttpResponse, environ: Mapping[str, Any], start_response: Callable[..., object]
) -> list[bytes]:
    """Starts the response, and returns its body."""
    body = response.body.encode()
    headers = {**response.headers, "Content-Length": str(len(body))}
    start_response(status_line(HTTPStatus(response.status)), list(headers.items()))
    if environ["REQUEST_METHOD"] == "HEAD":
        return []
    return [body]


def status_line(status: HTTPStatus) -> str:
    return f"{status.value} {status.phrase}"


def _headers(environ: Mapping[str, Any]) -> dict[str, str]:
    headers = {}
    for key, value in environ.items():
        if key.startswith(("HTTP_", "CONTENT_")):
            name = key.removeprefix("HTTP_").replace("_", "-")
            headers[name.lower()] = value
    return headers


def _read_body(environ: Mapping[str, Any]) -> bytes:
    """Raises Unavailable if the connection fails, because the same event may arrive whole next time."""
    stream = environ["wsgi.input"]
    try:
        if "chunked" in environ.get("HTTP_TRANSFER_ENCODING", "").lower():
            # One byte more than the limit shows that a body is too large.
            body = _read_up_to(stream, MAX_BYTES + 1)
            check_size(len(body))
            return body
        length = int(environ.get("CONTENT_LENGTH") or 0)
        check_size(length)
        body = _read_up_to(stream, length)
    except ValueError:
        raise BadEvent("the body could not be read to its end") from None
    except OSError:
        raise _incomplete() from None
    if len(body) < length:
        raise _incomplete()
    return body


def _read_up_to(stream: Any, limit: int) -> bytes:
    # cheroot takes quadratic time to join many small chunks in one call, so we read in pieces.
    body = io.BytesIO()
    while body.tell() < limit:
        piece = stream.read(min(limit - body.tell(), _PIECE_BYTES))
        if not piece:
            break
        body.write(piece)
    return body.getvalue()


def _incomplete() -> Unavailable:
    return Unavailable("the body did not arrive in time, or broke off")
