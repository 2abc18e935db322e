"""HTTP to registries: timeouts, retries, redirects and throttling."""

import copy
import time
from dataclasses import dataclass, field, replace
from email.utils import parsedate_to_datetime
from urllib.parse import urlsplit

from urllib3 import exceptions

from glowplug.deadline import Deadline
from glowplug.registry.connections import Connections
from glowplug.registry.errors import ConnectionDropped, Throttled, Unreachable
from glowplug.registry.response import Response, explain_failure
from glowplug.registry.urls import resolve_url

TIMEOUT = 5.0
_REDIRECTS = (301, 302, 303, 307, 308)
_MAX_REDIRECTS = 5
_RETRY_SECONDS = 0.1
_DEFAULT_THROTTLE_SECONDS = 60.0
_MAX_THROTTLE_SECONDS = 3600.0


@dataclass(frozen=True)
class HttpRequest:
    method: str
    url: str
    accept: str = "*/*"
    authorization: str = field(default="", repr=False)
    ca: str = ""

    silence: float | None = None
    """For how many seconds the registry may send nothing, if that is not the usual timeout."""

    @property
    def host(self) -> str:
        """The host and port, without any login that the URL holds."""
        return urlsplit(self.url).netloc.rpartition("@")[2]

    @property
    def headers(self) -> dict[str, str]:
        headers = {"User-Agent": "glowplug", "Accept": self.accept}
        if self.authorization:
            headers["Authorization"] = self.authorization
        return headers

    def redirected_to(self, location: str) -> "HttpRequest":
        """The same request for another URL. A login is never passed on to another host."""
        url = resolve_url(self.url, location)
        old = urlsplit(self.url)
        new = urlsplit(url)
        if new.scheme == old.scheme and new.netloc == old.netloc:
            return replace(self, url=url)
        return replace(self, url=url, authorization="")


class Transport:
    """Sends one invocation's requests. A host that was found down is not waited for a second time."""

    def __init__(self, connections: Connections, deadline: Deadline) -> None:
        self.deadline = deadline
        self._connections = connections
        self._down_hosts: dict[str, Unreachable] = {}

    def with_deadline(self, deadline: Deadline) -> "Transport":
        other = copy.copy(self)
        other.deadline = deadline
        return other

    def send(self, request: HttpRequest) -> Response:
        """Follows redirects. Raises Throttled for a 429, and Unreachable for a 5xx."""
        first_host = request.host
        for _ in range(_MAX_REDIRECTS + 1):
            response = self._send_to_host(request)
            location = response.header("Location")
            if response.status not in _REDIRECTS or not location:
                return response
            response.discard()
            request = request.redirected_to(location)
        raise Unreachable(f"{first_host} redirects more than {_MAX_REDIRECTS} times")

    def _send_to_host(self, request: HttpRequest) -> Response:
        host = request.host
        earlier_error = self._down_hosts.get(host)
        if earlier_error:
            raise Unreachable(str(earlier_error), fix=earlier_error.fix)

        # Docker Hub limits GETs and not HEADs, so each method is throttled by itself.
        throttle_key = (host, request.method)
        throttled_until = self._connections.throttled_until.get(throttle_key)
        if throttled_until:
            raise _throttled(host, throttled_until - time.time())

        try:
            response = self._send_with_retry(request)
        except Unreachable as error:
            self._down_hosts[host] = error
            raise

        if response.status == 429:
            response.discard()
            seconds = retry_after(response.header("Retry-After"))
            until = time.time() + seconds
            self._connections.throttled_until.put(throttle_key, until, expires=until)
            raise _throttled(host, seconds)
        if response.status >= 500:
            response.discard()
            server_error = Unreachable(f"{host} answers HTTP {response.status}")
            if response.status != 500:  # A plain 500 often concerns only one repository.
                self._down_hosts[host] = server_error
            raise server_error
        return response

    def _send_with_retry(self, request: HttpRequest) -> Response:
        """Tries once more after a 5xx or a dropped connection.

        A function that was frozen between two events often finds its connections dropped.
        """
        try:
            response = self._send_once(request)
        except ConnectionDropped:
            return self._send_once(request)
        if response.status < 500:
            return response
        response.discard()
        self.deadline.sleep(_RETRY_SECONDS)
        return self._send_once(request)

    def _send_once(self, request: HttpRequest) -> Response:
        pool = self._connections.pool(request.url, request.ca)
        usual_timeout = request.silence or TIMEOUT
        timeout = self.deadline.timeout(usual_timeout)
        was_shortened = timeout < usual_timeout
        try:
            raw = pool.urlopen(
                request.method,
                request.url,
                headers=request.headers,
                timeout=timeout,
                retries=False,
                redirect=False,
                preload_content=False,
            )
        except (exceptions.HTTPError, OSError) as error:
            raise explain_failure(request.host, error, was_shortened) from None
        return Response(request.host, raw, self.deadline, was_shortened)


def retry_after(header: str) -> float:
    """Reads a Retry-After header, which holds either seconds or a date."""
    try:
        if header.isdigit():
            seconds = float(header)
        else:
            date = parsedate_to_datetime(header)
            seconds = date.timestamp() - time.time()
    except ValueError:
        return _DEFAULT_THROTTLE_SECONDS
    return min(max(seconds, 1.0), _MAX_THROTTLE_SECONDS)


def _throttled(host: str, seconds: float) -> Throttled:
    return Throttled(f"{host} is limiting requests (HTTP 429)", seconds)
