"""catalogd's HTTP API in `glowplug serve`: /catalogs/NAME/api/v1/all and /catalogs/NAME/api/v1/metas."""

import re
from collections.abc import Callable, Iterator, Mapping
from email.utils import formatdate, mktime_tz, parsedate_tz
from http import HTTPStatus
from threading import Semaphore
from typing import Any
from urllib.parse import parse_qsl

from glowplug.capabilities.catalogs import layout, query, records
from glowplug.capabilities.catalogs.settings import CatalogSettings
from glowplug.capabilities.catalogs.state import Content
from glowplug.clouds.expiring import Expiring
from glowplug.clouds.stores import open_store
from glowplug.cluster.kinds import CONFIG_MAP
from glowplug.deadline import Deadline
from glowplug.errors import GlowplugError, OutOfTime
from glowplug.events.http_request import HttpRequest
from glowplug.hosts import webhook, wsgi
from glowplug.hosts.failures import log_failure
from glowplug.hosts.instance import Instance
from glowplug.hosts.webhook import HttpResponse, json_response
from glowplug.manager import active_config

_PATH = re.compile(r"/catalogs/(?P<name>[a-z0-9][a-z0-9.-]{0,252})/api/v1/(?P<endpoint>all|metas)")
_FILTERS = ("schema", "package", "name")

# A download from a bucket holds a few parts of 8 MiB in memory.
_MAX_DOWNLOADS = 4
_WAIT_FOR_TURN_SECONDS = 10.0
_DOWNLOAD_SECONDS = 600.0
_CLUSTER_SECONDS = 10.0
# Callers without a token must not cause a read of the configuration each.
_CONFIG_CACHE_SECONDS = 10.0

StartResponse = Callable[..., object]


class _Refused(Exception):
    def __init__(self, response: HttpResponse) -> None:
        self.response = response


class CatalogRoutes:
    def __init__(self, instance: Instance) -> None:
        self._instance = instance
        self._is_public = Expiring(self._read_is_public)
        self._downloads = Semaphore(_MAX_DOWNLOADS)

    def respond(self, environ: Mapping[str, Any], start_response: StartResponse) -> Iterator[bytes]:
        """A WSGI application. The content is streamed, because a catalog may be larger than our memory."""
        request = wsgi.to_request(environ)
        body = self._respond(environ["PATH_INFO"], request, start_response)
        try:
            first_chunk = next(body, b"")
        except _Refused as refused:
            yield from wsgi.send(refused.response, environ, start_response)
            return
        except (GlowplugError, OutOfTime) as error:
            log_failure(error)
            response = webhook.retry_later("the catalog cannot be read now; the log says why")
            yield from wsgi.send(response, environ, start_response)
            return
        # From here on, an error closes the connection, which tells the client that the content is incomplete.
        yield first_chunk
        yield from body

    def _respond(self, path: str, request: HttpRequest, start_response: StartResponse) -> Iterator[bytes]:
        route = _PATH.fullmatch(path)
        if not route:
            raise _error(404, "the routes are /catalogs/NAME/api/v1/all and /catalogs/NAME/api/v1/metas")
        self._authorize(request)
        if request.method not in ("GET", "HEAD"):
            raise _error(405, "catalogs are read with GET", {"Allow": "GET, HEAD"})
        filters = _filters(request.query) if route["endpoint"] == "metas" else {}
        content = self._read_content(route["name"])

        headers = [
            ("Content-Type", "application/jsonl"),
            ("Last-Modified", formatdate(content.at, usegmt=True)),
        ]
        if _is_unchanged(content, request):
            start_response(wsgi.status_line(HTTPStatus.NOT_MODIFIED), headers)
            return
        if request.method == "HEAD":
            start_response(wsgi.status_line(HTTPStatus.OK), headers)
            return

        chunks = self._download(content, filters)
        first_chunk = next(chunks, b"")  # If the store fails at once, the status can still say so.
        start_response(wsgi.status_line(HTTPStatus.OK), headers)
        yield first_chunk
        yield from chunks

    def _authorize(self, request: HttpRequest) -> None:
        if self._is_public.get():
            return
        response = webhook.if_authenticated(self._instance, request, lambda: json_response(200, {}))
        if response.status != 200:
            raise _Refused(response)

    def _read_is_public(self) -> tuple[bool, float]:
        with self._instance.connection.open(Deadline(_CLUSTER_SECONDS)) as ctx:
            settings = active_config.read(ctx).settings.get(records.CAPABILITY)
        is_public = isinstance(settings, CatalogSettings) and settings.public_url is not None
        return is_public, _CONFIG_CACHE_SECONDS

    def _read_content(self, name: str) -> Content:
        connection = self._instance.connection
        cluster = connection.cluster(Deadline(_CLUSTER_SECONDS))
        body = cluster.get(CONFIG_MAP, connection.namespace, records.record_name(name))
        if body is None:
            raise _error(404, f"there is no catalog {name}")
        state = records.CATALOG.decode_or_empty(body).value
        if not state.content:
            raise _error(404, f"{name} has no content: it is {state.phase}")
        return state.content

    def _download(self, content: Content, filters: Mapping[str, str]) -> Iterator[bytes]:
        if not self._downloads.acquire(timeout=_WAIT_FOR_TURN_SECONDS):
            raise _Refused(webhook.retry_later("too many catalogs are being read at once"))
        try:
            deadline = Deadline(_DOWNLOAD_SECONDS)
            chunks = open_store(content.folder, deadline).read(layout.ALL_JSON)
            if filters:
                chunks = query.with_fields(chunks, filters)
            for chunk in chunks:
                deadline.check()  # A slow client must not keep its turn for ever.
                yield chunk
        finally:
            self._downloads.release()


def _filters(query_string: str) -> dict[str, str]:
    """As in catalogd, the first value of a parameter counts, and an empty one matches everything."""
    parameters: dict[str, str] = {}
    for name, value in parse_qsl(query_string, keep_blank_values=True):
        parameters.setdefault(name, value)
    parameters.pop("token", None)  # One of the ways to authenticate.

    if not set(parameters) <= set(_FILTERS):
        raise _error(400, f"the parameters are {', '.join(_FILTERS)}")
    return {name: value for name, value in parameters.items() if value}


def _is_unchanged(content: Content, request: HttpRequest) -> bool:
    since = parsedate_tz(request.header("if-modified-since"))
    # Equality, and not order, so that a time from a wrong clock cannot hide newer content.
    try:
        return since is not None and mktime_tz(since) == int(content.at)
    except (OverflowError, ValueError):
        return False


def _error(status: int, message: str, headers: Mapping[str, str] | None = None) -> _Refused:
    return _Refused(json_response(status, {"error": message}, headers))
