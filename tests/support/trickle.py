"""A loopback server whose responses never end, though they are never silent for long."""

import threading
from contextlib import contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer

from tests.support.hosts import background

# What is sent at once, and what is then repeated for ever.
ENDLESS = {
    "status line": (b"HTTP/1.1 200 O", b"K"),
    "headers": (b"HTTP/1.1 200 OK\r\nX-Padding: ", b"x"),
    "body": (b"HTTP/1.1 200 OK\r\nContent-Length: 1000000\r\n\r\n", b" "),
    "chunk size": (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n", b"0"),
    "error body": (b"HTTP/1.1 503 Busy\r\nContent-Length: 4000\r\n\r\n", b" "),
}


@contextmanager
def trickling(part):
    """Yields the server's host and port."""
    start, drop = ENDLESS[part]
    closing = threading.Event()

    class Handler(BaseRequestHandler):
        def handle(self):
            with suppress(OSError):
                self.request.recv(65536)
                self.request.sendall(start)
                while not closing.wait(0.08):
                    self.request.sendall(drop)

    with background(ThreadingTCPServer(("127.0.0.1", 0), Handler)) as server:
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            closing.set()
