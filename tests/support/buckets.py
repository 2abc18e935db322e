"""A loopback stand-in for one Cloud Storage bucket, as strict about uploads as Google's documentation is."""

import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest import mock
from urllib.parse import parse_qsl, unquote, urlsplit


class Bucket(ThreadingHTTPServer):
    """`statuses` are answered first, one a request. Requests with a method in `refused` get 403."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.objects, self.uploads, self.statuses = {}, {}, []
        self.refused = set()

    def handle_error(self, *args):
        """Clients hang up on purpose."""

    def answer(self, method, path, query, headers, body):
        name = query.get("name") or unquote(path.partition("/o/")[2])
        if self.statuses:
            return self.statuses.pop(0), {}, b""
        if method in self.refused:
            return 403, {}, b""
        if query.get("uploadType") == "media":
            self.objects[name] = body
            return 200, {}, b"{}"
        if method == "POST":
            self.uploads[name] = b""
            return 200, {"Location": f"{self.url}{path}/{name}"}, b""
        if method == "PUT":
            return self._part(name, headers["Content-Range"], body)
        if not name:
            return 200, {}, json.dumps(self._page(query["prefix"], query.get("pageToken", ""))).encode()
        if name not in self.objects:
            return 404, {}, b""
        return (200, {}, self.objects[name]) if method == "GET" else (204, {}, self.objects.pop(name)[:0])

    def _part(self, name, content_range, body):
        first, last, total = re.fullmatch(r"bytes (\d+)-(\d+)/(\d+|\*)", content_range).groups()
        is_next = (int(first), int(last) + 1) == (
            len(self.uploads[name]),
            len(self.uploads[name]) + len(body),
        )
        if not is_next or (len(body) % (256 << 10) if total == "*" else int(total) != int(last) + 1):
            return 400, {}, b""
        self.uploads[name] += body
        if total == "*":
            return 308, {"Range": f"bytes=0-{last}"}, b""
        self.objects[name] = self.uploads.pop(name)
        return 200, {}, b"{}"

    def _page(self, prefix, after):
        names = sorted(name for name in self.objects if name.startswith(prefix) and name > after)
        page = {"items": [{"name": name, "size": str(len(self.objects[name]))} for name in names[:2]]}
        return (page if names else {}) | ({"nextPageToken": names[1]} if names[2:] else {})


@contextmanager
def cloud_storage():
    with Bucket() as server, mock.patch.dict("os.environ", STORAGE_EMULATOR_HOST=server.url):
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, headers, body = self.server.answer(
            self.command, url.path, dict(parse_qsl(url.query)), self.headers, body
        )
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_PUT = do_DELETE = do_GET

    def log_message(self, *args):
        pass
