"""Stands between Glowplug and the registry, and injects faults. The nodes' requests pass unharmed."""

import json
import sys
import threading
import time
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import urllib3

SLOW = "slow registry"
SILENT = "silent registry"
PROXY_404 = "proxy's 404 page"
FALSE_404 = "registry's own 404, once"
THROTTLED = "registry 429"
BROKEN = "registry 5xx"
WRONG_CONTENT = "wrong content"
CUT_OFF = "cut-off response"

# The chance of each fault for one request. Each seed scales them.
CHANCES = {
    SLOW: 0.04,
    PROXY_404: 0.03,
    FALSE_404: 0.02,
    THROTTLED: 0.02,
    BROKEN: 0.03,
    WRONG_CONTENT: 0.03,
    CUT_OFF: 0.02,
}
# In an outage, every request meets the same one of these.
OUTAGES = (PROXY_404, THROTTLED, BROKEN, WRONG_CONTENT, SILENT)

_PAGE = b"<html><body>Blocked by the proxy</body></html>"
_HTML = {"Content-Type": "text/html"}


class FaultyRegistry(ThreadingHTTPServer):
    """Images are named by its host. Pushes go straight to the real registry."""

    daemon_threads = True
    request_queue_size = 256

    def __init__(self, scene):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.scene = scene
        self.real = scene.sandbox.registry
        self.host = f"127.0.0.1:{self.server_port}"
        self.push = self.real.push
        self.tag = self.real.tag
        self.delete = self.real.delete
        self.http = urllib3.PoolManager(retries=False, maxsize=16)

        self.dice = scene.dice("registry")
        self.severity = self.dice.uniform(0.4, 1.6)  # 0 stops the random faults.
        self.outage = None
        self._denied_once = set()
        self._lock = threading.Lock()

    def draw(self, method, path):
        if self.outage:
            return self.outage
        chances = [chance * self.severity for chance in CHANCES.values()]
        (fault,) = self.dice.choices([*CHANCES, None], [*chances, 1 - sum(chances)])
        if fault != FALSE_404:
            return fault
        # A registry that denies the same thing twice is rightly believed.
        with self._lock:
            if path in self._denied_once:
                return None
            self._denied_once.add(path)
        return fault

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), OSError):  # Its clients are killed in mid-sentence.
            self.scene.violate("harness", traceback.format_exc())


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        server = self.server
        is_glowplug = "glowplug" in self.headers.get("User-Agent", "")
        fault = server.draw(self.command, self.path) if is_glowplug else None
        if fault:
            server.scene.count(fault)
            server.scene.note(f"registry {self.command} {self.path}: {fault}")

        if fault == SILENT:
            self.rfile.read()  # Returns when the client gives up.
            self.close_connection = True
        elif fault == PROXY_404:
            self._send(404, _HTML, _PAGE)
        elif fault == FALSE_404:
            code = "NAME_UNKNOWN" if "/tags/" in self.path else "MANIFEST_UNKNOWN"
            error = json.dumps({"errors": [{"code": code, "message": "unknown"}]})
            self._send(404, {"Content-Type": "application/json"}, error.encode())
        elif fault == THROTTLED:
            self._send(429, {"Retry-After": server.dice.choice(["0", "0", "1"])}, b"")
        elif fault == BROKEN:
            self._send(server.dice.choice([500, 502, 503, 504]), _HTML, _PAGE)
        elif fault == WRONG_CONTENT:
            self._send(200, _HTML, _PAGE)
        else:
            self._forward(fault)

    do_HEAD = do_GET

    def _forward(self, fault):
        if fault == SLOW:
            time.sleep(self.server.dice.uniform(0.2, 2))
        accept = {"Accept": ", ".join(self.headers.get_all("Accept") or ["*/*"])}
        reply = self.server.http.request(self.command, self.server.real.url + self.path, headers=accept)
        kept = ("Content-Type", "Content-Length", "Docker-Content-Digest", "Link")
        headers = {name: reply.headers[name] for name in kept if name in reply.headers}
        body = reply.data
        if fault == CUT_OFF:
            headers.setdefault("Content-Length", str(len(body)))
            body = body[: len(body) // 2]
            self.close_connection = True
        self._send(reply.status, headers, body)

    def _send(self, status, headers, body):
        self.send_response(status)
        for name, value in ({"Content-Length": str(len(body))} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *args):
        pass
