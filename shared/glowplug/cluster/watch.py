"""A watch on the API server, and the events that it yields."""

import json
from collections.abc import Iterator
from contextlib import suppress
from http.client import HTTPException

import urllib3
from msgspec import Struct
from pydantic_core import from_json
from urllib3.exceptions import HTTPError

from glowplug.cluster.errors import error_for
from glowplug.cluster.kinds import Json
from glowplug.cluster.query import Query
from glowplug.cluster.transport import Transport

# The API server ends each request after this long, so a request that lasts longer has a dead connection.
_REQUEST_SECONDS = 120
_MAX_SECONDS = _REQUEST_SECONDS + 15
_CHUNK_BYTES = 1 << 16


class WatchEvent(Struct, frozen=True):
    type: str  # ADDED, MODIFIED or DELETED
    body: Json


class Watch:
    """Iterating makes one request, and yields its events until the API server or `close` ends it.

    Iterating again resumes after the last event. That raises Expired if only a new list can catch up.
    """

    def __init__(self, transport: Transport, query: Query, version: str) -> None:
        self._transport = transport
        self._query = query
        self._version = version
        self._closed = False
        self._response: urllib3.BaseHTTPResponse | None = None

    def __iter__(self) -> Iterator[WatchEvent]:
        for line in self._lines():
            event = from_json(line)
            body = event["object"]
            if event["type"] == "ERROR":
                raise error_for(body.get("code", 500), json.dumps(body).encode())
            self._version = body["metadata"]["resourceVersion"]
            if event["type"] != "BOOKMARK":
                yield WatchEvent(event["type"], body)

    def close(self) -> None:
        """Ends the iteration. Any thread may call it."""
        self._closed = True
        response = self._response
        if response:
            # These errors mean that the response has just ended by itself.
            with suppress(OSError, ValueError, RuntimeError):
                response.shutdown()

    def _lines(self) -> Iterator[bytes]:
        response = self._open()
        self._response = response
        unfinished_line = b""
        try:
            while not self._closed:
                chunk = response.read1(_CHUNK_BYTES)
                if not chunk:
                    return
                lines = (unfinished_line + chunk).split(b"\n")
                unfinished_line = lines.pop()
                yield from (line for line in lines if line)
        except (HTTPError, HTTPException, OSError) as cause:
            if not self._closed:
                raise self._transport.unreachable(cause) from None
        finally:
            self._response = None
            response.close()
            response.release_conn()

    def _open(self) -> urllib3.BaseHTTPResponse:
        parameters = {
            **self._query.parameters,
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": self._version,
            "timeoutSeconds": _REQUEST_SECONDS,
        }
        return self._transport.stream(
            self._query.path,
            parameters,
            self._query.headers(listing=False),
            seconds=_MAX_SECONDS,
        )
