"""A registry's HTTP response, and the errors for responses that never come."""

import ssl
from collections.abc import Iterator

from msgspec import Struct
from urllib3 import BaseHTTPResponse, exceptions

from glowplug.deadline import Deadline
from glowplug.errors import OutOfTime
from glowplug.registry.errors import CannotConnect, ConnectionDropped, TimedOut, Unreachable
from glowplug.registry.http_request import HttpRequest

_CHUNK_BYTES = 256 * 1024
_MAX_DRAINED_BYTES = 4096
_TLS_FIX = "Under `registries`, give this host its `ca`, or `plainHttp: true` if it has no TLS."


class Response(Struct, frozen=True):
    """Its body has not been read yet. Either read it or call `discard`."""

    request: HttpRequest
    """After redirects, the last one."""

    raw: BaseHTTPResponse
    deadline: Deadline

    timeout_is_ours: bool
    """The deadline leaves too little time, so a timeout would say nothing about the registry."""

    @property
    def host(self) -> str:
        return self.request.host

    @property
    def status(self) -> int:
        return self.raw.status

    def header(self, name: str) -> str:
        return self.raw.headers.get(name, "")

    def chunks(self) -> Iterator[bytes]:
        try:
            while True:
                chunk = self.raw.read1(_CHUNK_BYTES, decode_content=False)
                if not chunk:
                    return
                yield chunk
                is_complete = self.raw.length_remaining == 0
                if self.request.is_layer and not is_complete:
                    self.deadline.check()
        except (exceptions.HTTPError, OSError) as error:
            if self.request.is_layer:
                self.deadline.check()
            raise explain_failure(self.host, error, self.timeout_is_ours) from None
        finally:
            self.discard()

    def read(self, max_bytes: int) -> bytes:
        body = bytearray()
        for chunk in self.chunks():
            body += chunk
            if len(body) > max_bytes:
                raise Unreachable(f"{self.host} sent an answer of more than {max_bytes >> 20} MiB")
        return bytes(body)

    def discard(self) -> None:
        """Frees the connection. It is kept for reuse only if little is left to read."""
        unread = self.raw.length_remaining
        if unread is not None and unread <= _MAX_DRAINED_BYTES:
            self.raw.drain_conn()
        else:
            self.raw.close()
        self.raw.release_conn()


def explain_failure(host: str, error: Exception, timeout_is_ours: bool) -> Exception:
    """The error to raise for a failed connection. Its message is the same from one try to the next."""
    match error:
        case exceptions.ProxyError():
            return explain_failure(f"the proxy for {host}", error.original_error, timeout_is_ours)
        case exceptions.NameResolutionError():
            return CannotConnect(f"{host} is not found in DNS")
        case exceptions.NewConnectionError():
            if isinstance(error.__cause__, ConnectionRefusedError):
                return CannotConnect(f"{host} refuses connections")
            return CannotConnect(f"there is no route to {host}")
        case exceptions.TimeoutError() | TimeoutError():
            if timeout_is_ours:
                return OutOfTime()
            if isinstance(error, exceptions.ConnectTimeoutError):
                return CannotConnect(f"{host} does not answer")
            return TimedOut(f"{host} does not answer in time")
        case exceptions.SSLError():
            return CannotConnect(f"TLS with {host} fails: {_tls_problem(error)}", fix=_TLS_FIX)
    return ConnectionDropped(f"{host} broke off the connection")


def _tls_problem(error: exceptions.SSLError) -> str:
    cause = error.args[0]
    if isinstance(cause, ssl.SSLCertVerificationError) and cause.verify_message:
        return cause.verify_message
    return "no handshake"
