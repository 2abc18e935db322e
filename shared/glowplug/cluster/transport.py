"""HTTP to the API server: pooled, bounded in concurrency, and retried within the deadline."""

import random
import time
from collections.abc import Mapping
from urllib.parse import urlencode

import urllib3
from urllib3.exceptions import HTTPError

from glowplug import __version__
from glowplug.cluster.endpoint import Endpoint
from glowplug.cluster.errors import ClusterUnavailable, error_for
from glowplug.deadline import Deadline
from glowplug.errors import GlowplugError
from glowplug.parallel import WIDTH

# Audit events and watches know Glowplug's own writes by these, and start no work for them.
USER_AGENT = f"glowplug/{__version__}"
FIELD_MANAGER = "glowplug"

_ATTEMPTS = 4
_THROTTLED_ATTEMPTS = 8
_CONNECT_SECONDS = 5
_READ_SECONDS = 30


class Transport:
    """Lives as long as the instance, and is safe to share between threads."""

    def __init__(self, endpoint: Endpoint, user_agent: str = USER_AGENT) -> None:
        self.endpoint = endpoint
        self.user_agent = user_agent
        self._calls = _pool(endpoint, block=True)
        self._streams = _pool(endpoint, block=False)  # A watch must not take a call's place.
        self._not_before = 0.0  # For a Retry-After that its own caller could not wait out.

    def call(
        self,
        method: str,
        path: str,
        query: Mapping[str, object],
        headers: Mapping[str, str],
        body: bytes | None,
        deadline: Deadline,
    ) -> bytes:
        """Repeats writes too: each of ours is idempotent or has a precondition."""
        attempt = 0
        _wait(self._not_before - time.monotonic(), deadline)
        while True:
            attempt += 1
            attempts, asked = _ATTEMPTS, 0.0
            seconds = deadline.timeout(_READ_SECONDS)
            try:
                response = self._calls.urlopen(
                    method,
                    self._url(path, query),
                    body=body,
                    headers=self._headers(headers),
                    timeout=urllib3.Timeout(connect=min(seconds, _CONNECT_SECONDS), read=seconds),
                    pool_timeout=seconds,
                    redirect=False,
                )
            except HTTPError as cause:
                deadline.check()
                error: GlowplugError = self.unreachable(cause)
            else:
                if response.status < 300:
                    return response.data
                error = error_for(response.status, response.data)
                if response.status == 429:
                    attempts = _THROTTLED_ATTEMPTS
                asked = _retry_after(response)
            if not isinstance(error, ClusterUnavailable):
                raise error
            if attempt >= attempts or asked >= deadline.remaining:
                self._hold_off(asked)
            if attempt >= attempts:
                raise error
            _wait(asked or 0.1 * 2**attempt * random.uniform(0.5, 1), deadline)

    def stream(
        self, path: str, query: Mapping[str, object], headers: Mapping[str, str], silence: float
    ) -> urllib3.BaseHTTPResponse:
        """Opens a response to be read bit by bit, which may go without data for `silence` seconds."""
        try:
            response = self._streams.urlopen(
                "GET",
                self._url(path, query),
                headers=self._headers(headers),
                timeout=urllib3.Timeout(connect=_CONNECT_SECONDS, read=silence),
                preload_content=False,
                redirect=False,
            )
            if response.status >= 300:
                self._hold_off(_retry_after(response))
                raise error_for(response.status, response.data)
        except HTTPError as cause:
            raise self.unreachable(cause) from None
        return response

    def unreachable(self, cause: Exception) -> ClusterUnavailable:
        why = cause.__cause__ or cause
        return ClusterUnavailable(f"cannot reach the API server at {self.endpoint.server}: {why}")

    def _hold_off(self, seconds: float) -> None:
        self._not_before = max(self._not_before, time.monotonic() + seconds)

    def _url(self, path: str, query: Mapping[str, object]) -> str:
        encoded = urlencode({key: value for key, value in query.items() if value})
        return f"{self.endpoint.server.rstrip('/')}{path}{encoded and '?'}{encoded}"

    def _headers(self, headers: Mapping[str, str]) -> dict[str, str]:
        merged = {"User-Agent": self.user_agent, "Accept": "application/json", **headers}
        if authorization := self.endpoint.authorization():
            merged["Authorization"] = authorization
        return merged


def _retry_after(response: urllib3.BaseHTTPResponse) -> float:
    asked = response.headers.get("Retry-After", "")
    return min(int(asked), 60) + random.uniform(0, 0.2) if asked.isdecimal() else 0.0


def _wait(seconds: float, deadline: Deadline) -> None:
    """Nothing can be done without the API server, so a wait that outlasts the deadline ends it."""
    if seconds >= deadline.remaining:
        deadline.expire()
    deadline.sleep(max(seconds, 0))


def _pool(endpoint: Endpoint, block: bool) -> urllib3.PoolManager:
    options: dict[str, object] = {"maxsize": WIDTH, "block": block, "retries": False}
    if endpoint.tls:
        options |= {"ssl_context": endpoint.tls, "cert_reqs": endpoint.tls.verify_mode}
    if endpoint.server_name:
        options["server_hostname"] = endpoint.server_name
    if not endpoint.proxy:
        return urllib3.PoolManager(**options)  # type: ignore[arg-type]
    login = urllib3.util.parse_url(endpoint.proxy).auth
    proxy_headers = urllib3.make_headers(proxy_basic_auth=login)
    return urllib3.ProxyManager(endpoint.proxy, proxy_headers=proxy_headers, **options)  # type: ignore[arg-type]
