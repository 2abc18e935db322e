"""Converts a WSGI request, which is what functions-framework and `serve` both receive."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from glowplug.events.decoding import MAX_BYTES, BadEvent, check_size
from glowplug.events.http_request import HttpRequest


def to_request(environ: Mapping[str, Any]) -> HttpRequest:
    return HttpRequest(
        method=environ["REQUEST_METHOD"],
        headers=_headers(environ),
        query=environ.get("QUERY_STRING", ""),
        body=cache(lambda: _read_body(environ)),
    )


def _headers(environ: Mapping[str, Any]) -> dict[str, str]:
    headers = {}
    for key, value in environ.items():
        if key.startswith(("HTTP_", "CONTENT_")):
            name = key.removeprefix("HTTP_").replace("_", "-")
            headers[name.lower()] = value
    return headers


def _read_body(environ: Mapping[str, Any]) -> bytes:
    try:
        length = _bytes_to_read(environ)
        if length <= 0:
            return b""
        body: bytes = environ["wsgi.input"].read(length)
    except (OSError, ValueError):
        raise BadEvent("the body could not be read to its end") from None
    check_size(len(body))
    return body


def _bytes_to_read(environ: Mapping[str, Any]) -> int:
    is_chunked = "chunked" in environ.get("HTTP_TRANSFER_ENCODING", "").lower()
    if is_chunked:
        return MAX_BYTES + 1  # One byte more than the limit shows that a body is too large.
    length = int(environ.get("CONTENT_LENGTH") or 0)
    check_size(length)
    return length
