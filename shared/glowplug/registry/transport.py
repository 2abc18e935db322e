"""HTTP to registries: timeouts, retries, redirects and throttling."""

import copy
import math
import time
from email.utils import parsedate_to_datetime

from urllib3 import exceptions

from glowplug.deadline import Deadline
from glowplug.errors import OutOfTime
from glowplug.registry.connections import Connections
from glowplug.registry.errors import (
    CannotConnect,
    ConnectionDropped,
    ServerError,
    Throttled,
    TimedOut,
    Unreachable,
)
from glowplug.registry.health import HostHealth
from glowplug.registry.http_request import HttpRequest
from glowplug.registry.response import Response, explain_failure
from glowplug.time_limit import TimeLimit

# The first try is short, so that a host that is down is found out soon. If the host is up, the second try
# waits as long as containerd does.
TIMEOUT = 5.0
LONG_TIMEOUT = 30.0
PING_TIMEOUT = 3.0
BODY_SECONDS = 60.0

_SLOW_URL_MEMORY_SECONDS = 3600.0
_REDIRECTS = (301, 302, 303, 307, 308)
_MAX_REDIRECTS = 5
_RETRY_SECONDS = 0.1
_DEFAULT_THROTTLE_SECONDS = 60.0
_MAX_THROTTLE_SECONDS = 3600.0


class Transport:
    """Sends one invocation's requests. A request that fails affects others only if its host is down."""

    def __init__(self, connections: Connections, deadline: Deadline) -> None:
        self.deadline = deadline
        self._connections = connections
        self._health: dict[str, HostHealth] = {}

    def with_deadline(self, deadline: Deadline) -> "Transport":
        other = copy.copy(self)
        other.deadline = deadline
        return other

    def send(self, request: HttpRequest) -> Response:
        """Follows redirects. Raises Throttled for a 429, and Unreachable for a 5xx."""
        first_host = request.host
        for _ in range(_MAX_REDIRECTS + 1):
            response = self._send_unless_throttled(request)
            location = response.header("Location")
            if response.status not in _REDIRECTS or not location:
                return response
            response.discard()
            request = request.redirected_to(location)
        raise Unreachable(f"{first_host} redirects more than {_MAX_REDIRECTS} times")

    def _send_unless_throttled(self, request: HttpRequest) -> Response:
        # Docker Hub limits GETs and not HEADs, so each method is throttled by itself.
        key = (request.host, request.method)
        until = self._connections.throttled_until.get(key)
        if until:
            raise _throttled(request.host, until - time.time())

        response = self._send_unless_down(request)
        if response.status != 429:
            return response
        response.discard()
        seconds = retry_after(response.header("Retry-After"))
        until = time.time() + seconds
        self._connections.throttled_until.put(key, until, expires=until)
        raise _throttled(request.host, seconds)

    def _send_unless_down(self, request: HttpRequest) -> Response:
        health = self._health.setdefault(request.host, HostHealth())
        health.raise_if_down()
        started = time.monotonic()
        try:
            response = self._send_with_retry(request, health)
        except CannotConnect as error:
            health.mark_down(error)
            raise
        except TimedOut as error:
            health.record_timeout(error)
            raise
        except (ServerError, ConnectionDropped) as error:
            self._check_host(request, health, error, started)
            raise
        health.record_success()
        return response

    def _send_with_retry(self, request: HttpRequest, health: HostHealth) -> Response:
        # A pull-through cache sends nothing while it fetches a layer from upstream.
        may_be_slow = request.is_layer or self._connections.slow_urls.get(request.url)
        timeout = LONG_TIMEOUT if may_be_slow else TIMEOUT
        started = time.monotonic()
        try:
            return self._send_once(request, timeout)
        except ConnectionDropped:
            # A function that was frozen between two events often finds its connections dropped.
            return self._send_once(request, timeout)
        except ServerError:
            self.deadline.sleep(_RETRY_SECONDS)
            return self._send_once(request, timeout)
        except TimedOut as error:
            self._check_host(request, health, error, started)
            if may_be_slow or health.is_down:
                raise
            return self._retry_slow_request(request, error)

    def _retry_slow_request(self, request: HttpRequest, first_error: TimedOut) -> Response:
        # The next invocation then spends all its time on one try, in case it has too little for two.
        expires = time.time() + _SLOW_URL_MEMORY_SECONDS
        self._connections.slow_urls.put(request.url, True, expires)
        try:
            return self._send_once(request, LONG_TIMEOUT)
        except OutOfTime:
            raise first_error from None

    def _check_host(self, request: HttpRequest, health: HostHealth, error: Unreachable, since: float) -> None:
        """Marks the host as down if it has answered nothing since then, and fails a ping too."""
        with health.ping_lock:
            if health.is_down or health.last_response > since:
                return
            try:
                self._send_once(request.ping(), PING_TIMEOUT).discard()
            except OutOfTime:
                return
            except Unreachable:
                health.mark_down(error)
                return
            health.record_ping()

    def _send_once(self, request: HttpRequest, timeout: float) -> Response:
        """The headers must be complete within `timeout`. Raises ServerError for a 5xx."""
        pool = self._connections.pool(request.url, request.ca)
        seconds = self.deadline.timeout(timeout)
        body_seconds = self.deadline.timeout(math.inf if request.is_layer else BODY_SECONDS)
        # A layer that the deadline interrupts is fetched again by the next invocation.
        fair_seconds = timeout if request.is_layer else min(timeout, TIMEOUT)
        timeout_is_ours = seconds < fair_seconds
        try:
            with TimeLimit(total=seconds, silence=seconds) as limit:
                raw = pool.urlopen(
                    request.method,
                    request.url,
                    body=request.form or None,
                    headers=request.headers,
                    timeout=min(seconds, TIMEOUT),
                    retries=False,
                    redirect=False,
                    preload_content=False,
                )
        except (exceptions.HTTPError, OSError) as error:
            raise explain_failure(request.host, error, timeout_is_ours) from None

        limit.total = body_seconds
        limit.silence = LONG_TIMEOUT
        response = Response(request, raw, self.deadline, timeout_is_ours)
        if response.status >= 500:
            response.discard()
            raise ServerError(f"{request.host} answers HTTP {response.status}")
        return response


def retry_after(header: str) -> float:
    """Reads a Retry-After header, which holds either seconds or a date."""
    try:
        if header.isdigit():
            seconds = float(header)
        else:
            date = parsedate_to_datetime(header)
            seconds = date.timestamp() - time.time()
    except (ValueError, OverflowError):
        return _DEFAULT_THROTTLE_SECONDS
    return min(max(seconds, 1.0), _MAX_THROTTLE_SECONDS)


def _throttled(host: str, seconds: float) -> Throttled:
    return Throttled(f"{host} is limiting requests (HTTP 429)", seconds)
