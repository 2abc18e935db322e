"""Limits the time of a whole HTTP response.

The timeouts of urllib3 apply to each read from the socket. A server that sends one byte at a time never
reaches them, so it could keep a caller waiting for ever.
"""

import http.client
import io
import socket
import time
from contextvars import ContextVar
from typing import Any, Self

import urllib3

_current_limit: ContextVar["TimeLimit | None"] = ContextVar("time_limit", default=None)


class TimeLimit:
    """Applies to the responses that start inside its `with` block, even to the part that is read later.

    A read times out `total` seconds after the limit was made, or after `silence` seconds without data.
    """

    def __init__(self, total: float, silence: float) -> None:
        self.total = total
        self.silence = silence
        self._started = time.monotonic()

    def __enter__(self) -> Self:
        self._token = _current_limit.set(self)
        return self

    def __exit__(self, *_: object) -> None:
        _current_limit.reset(self._token)

    def next_timeout(self) -> float:
        """The timeout for a read that starts now. Raises TimeoutError if the time is up."""
        remaining = self._started + self.total - time.monotonic()
        if remaining <= 0:
            raise TimeoutError("timed out")
        return min(remaining, self.silence)


def obey_time_limits(pool: urllib3.PoolManager) -> None:
    pool.pool_classes_by_scheme = {"http": HttpPool, "https": HttpsPool}


class _LimitedReader(io.RawIOBase):
    def __init__(self, sock: socket.socket, reader: io.RawIOBase, limit: TimeLimit) -> None:
        self._socket = sock
        self._reader = reader
        self._limit = limit

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        self._socket.settimeout(self._limit.next_timeout())
        return self._reader.readinto(buffer)

    def close(self) -> None:
        super().close()
        self._reader.close()


class _LimitedResponse(http.client.HTTPResponse):
    def __init__(self, sock: socket.socket, *args: Any, **kwargs: Any) -> None:
        super().__init__(sock, *args, **kwargs)
        limit = _current_limit.get()
        if limit:
            unbuffered: Any = self.fp.detach()
            self.fp = io.BufferedReader(_LimitedReader(sock, unbuffered, limit))


# urllib3 puts the names of these classes into its error messages.


class HttpConnection(urllib3.connection.HTTPConnection):
    response_class = _LimitedResponse


class HttpsConnection(urllib3.connection.HTTPSConnection):
    response_class = _LimitedResponse


class HttpPool(urllib3.HTTPConnectionPool):
    ConnectionCls = HttpConnection


class HttpsPool(urllib3.HTTPSConnectionPool):
    ConnectionCls = HttpsConnection
