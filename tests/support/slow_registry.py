"""Stands in front of a registry, passes layers on slowly, and counts their bytes."""

import contextlib
import http.client
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_CHUNK = 250_000


class _Handler(BaseHTTPRequestHandler):
    def forward(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with contextlib.closing(http.client.HTTPConnection(self.server.upstream)) as upstream:
            # The header Host goes along, so the registry's events and links name this server.
            upstream.request(self.command, self.path, body, dict(self.headers))
            response = upstream.getresponse()
            self.send_response(response.status)
            for name, value in response.getheaders():
                if name.lower() != "transfer-encoding":
                    self.send_header(name, value)
            self.end_headers()
            with contextlib.suppress(ConnectionError):
                self._pass_on(response)

    def _pass_on(self, response):
        due = time.monotonic()
        while chunk := response.read(_CHUNK):
            due += len(chunk) / self.server.bytes_per_second
            time.sleep(max(due - time.monotonic(), 0))
            self.wfile.write(chunk)
            self.server.chunks.append(len(chunk))

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = forward

    def log_message(self, *args):
        pass


@contextlib.contextmanager
def slowed(registry, bytes_per_second):
    """Yields the server, whose `host` is to be used in references. The rate is for each download."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.upstream = registry.host
        server.bytes_per_second = bytes_per_second
        server.chunks = []
        server.host = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
