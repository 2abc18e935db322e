"""The HTTP server of `serve`: cheroot, with limits on what slow or greedy clients can cost.

By itself cheroot has a fixed number of threads, and a few clients that stall can occupy them all. Here each
request has its own thread, so that no client waits for another. Time and memory are limited instead.
"""

import socket
import time
from contextlib import suppress
from threading import Condition, Lock, Thread
from typing import Any

from cheroot import server, wsgi

from glowplug.errors import GlowplugError, Unavailable
from glowplug.events.decoding import MAX_BYTES

MAX_REQUESTS = 256
RECEIVE_SECONDS = 30.0

# A small request is always taken. What requests receive beyond that comes out of one shared budget.
SMALL_REQUEST_BYTES = 128 << 10
SHARED_BYTES = 2 * MAX_BYTES

_MAX_HEADER_BYTES = 64 << 10
_SILENCE_SECONDS = 10
_CONNECTION_BACKLOG = 512


class _ByteBudget:
    def __init__(self, size: int) -> None:
        self._available = size
        self._lock = Lock()

    def take(self, count: int) -> bool:
        with self._lock:
            if count > self._available:
                return False
            self._available -= count
            return True

    def give_back(self, count: int) -> None:
        with self._lock:
            self._available += count


class _ClientSocket(socket.socket):
    """Limits how long the client may take to send one request, and how much memory that may use."""

    def __init__(self, accepted: socket.socket, budget: _ByteBudget) -> None:
        super().__init__(fileno=accepted.detach())
        self.is_receiving = False
        self._budget = budget
        self._receive_by = 0.0
        self._received = 0
        self._taken_from_budget = 0

    def begin_request(self) -> None:
        self._receive_by = time.monotonic() + RECEIVE_SECONDS
        self._received = 0
        self.settimeout(_SILENCE_SECONDS)

    def end_request(self) -> None:
        self._budget.give_back(self._taken_from_budget)
        self._taken_from_budget = 0

    def stop_receiving(self) -> None:
        """Any thread may call this."""
        self._receive_by = 0.0
        self.is_receiving = False
        with suppress(OSError):
            self.shutdown(socket.SHUT_RD)

    def recv_into(self, buffer: Any, nbytes: int = 0, flags: int = 0) -> int:
        count = self._receive_in_time(buffer, nbytes, flags)
        self._received += count
        if self._received > SMALL_REQUEST_BYTES:
            if not self._budget.take(count):
                raise Unavailable("too many large events are arriving at once")
            self._taken_from_budget += count
        return count

    def discard_input(self) -> None:
        """Closing a socket with unread input resets it, and the client could then lose our response."""
        buffer = bytearray(64 << 10)
        with suppress(OSError):
            self.shutdown(socket.SHUT_WR)
            while self._receive_in_time(buffer):
                pass

    def _receive_in_time(self, buffer: Any, nbytes: int = 0, flags: int = 0) -> int:
        remaining = self._receive_by - time.monotonic()
        if remaining <= 0:
            raise TimeoutError("timed out")  # cheroot recognises a timeout by this text.
        self.settimeout(min(remaining, _SILENCE_SECONDS))
        self.is_receiving = True
        try:
            return super().recv_into(buffer, nbytes, flags)
        finally:
            self.is_receiving = False
            self.settimeout(_SILENCE_SECONDS)


class _Request(server.HTTPRequest):
    def send_headers(self) -> None:
        # To keep the connection open, cheroot would first read the rest of a refused body into memory.
        body: Any = getattr(self, "rfile", None)
        is_body_read = body.closed if self.chunked_read else not body.remaining
        if not is_body_read:
            self.close_connection = True
        super().send_headers()


class _Connection(server.HTTPConnection):
    RequestHandlerClass = _Request

    def __init__(self, http_server: "HttpServer", accepted: socket.socket, makefile: Any) -> None:
        self.client = _ClientSocket(accepted, http_server.budget)
        super().__init__(http_server, self.client, makefile)


class HttpServer(wsgi.Server):
    ConnectionClass = _Connection
    max_request_header_size = _MAX_HEADER_BYTES

    def __init__(self, host: str, port: int, application: Any) -> None:
        """Starts to listen. Raises GlowplugError if the port is taken."""
        super().__init__(
            (host, port),
            application,
            numthreads=1,  # cheroot's own threads are not used.
            server_name="glowplug",
            request_queue_size=_CONNECTION_BACKLOG,
            timeout=_SILENCE_SECONDS,
        )
        self.budget = _ByteBudget(SHARED_BYTES)
        self._active: list[_Connection] = []  # The oldest request comes first.
        self._active_changed = Condition()
        try:
            self.prepare()
        except OSError as error:
            raise GlowplugError(
                f"cannot listen on {host}:{port}: {error}",
                reason="CannotListen",
                fix="Choose another --host or port.",
            ) from None

    def process_conn(self, conn: Any) -> None:
        """cheroot calls this for a new connection, and for an idle one on which another request begins."""
        conn.client.begin_request()
        with self._active_changed:
            if len(self._active) >= MAX_REQUESTS:
                self._drop_oldest_stalled_client()
            self._active.append(conn)
        Thread(target=self._serve_request, args=(conn,), daemon=True).start()

    def stop(self) -> None:
        """Stops listening, and waits a little for the responses that are being prepared."""
        super().stop()
        with self._active_changed:
            for connection in self._active:
                connection.client.stop_receiving()
            self._active_changed.wait_for(lambda: not self._active, self.shutdown_timeout)

    def _drop_oldest_stalled_client(self) -> None:
        for connection in self._active:
            if connection.client.is_receiving:
                connection.client.stop_receiving()
                return

    def _serve_request(self, connection: Any) -> None:
        keep_open = False
        try:
            keep_open = connection.communicate()
        except OSError:
            pass  # The client has gone.
        finally:
            connection.client.end_request()
            if not keep_open:
                connection.client.discard_input()
            with self._active_changed:
                self._active.remove(connection)
                self._active_changed.notify_all()
            if keep_open:
                self.put_conn(connection)
            else:
                connection.close()
