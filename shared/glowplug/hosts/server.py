"""`glowplug serve`: the three functions in one process, with a timer and a queue of its own."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from http import HTTPStatus
from threading import Event, Thread
from typing import Any

from cheroot.wsgi import Server as HttpServer

from glowplug.clouds import queues
from glowplug.errors import GlowplugError
from glowplug.events.decoding import MAX_BYTES
from glowplug.events.triggers import Requeue, Tick, Trigger
from glowplug.hosts import subscriber as pulling
from glowplug.hosts import webhook, wsgi
from glowplug.hosts.instance import FUNCTIONS, Instance
from glowplug.hosts.watching import Watcher
from glowplug.hosts.workqueue import Backlog
from glowplug.logs import log
from glowplug.reconcile import metrics

_THREADS = 32
_CONNECTION_BACKLOG = 512
_MAX_HEADER_BYTES = 1 << 16


class Server:
    def __init__(self, environ: Mapping[str, str], host: str, port: int) -> None:
        """Raises GlowplugError if the environment is wrong or the port is taken."""
        self.stopping = Event()
        self._backlog = Backlog()
        self._instance = Instance(environ, self._backlog.put)
        self._ports, self._dispatcher = self._instance.connect()
        if self._instance.authenticator.refuses_all:
            log("WARNING", "GLOWPLUG_WEBHOOK_TOKEN is not set, so every route but /healthz refuses")
        self._http = _listen(host, port, self._application)

    def run(self, interval: float, watch: bool, subscriptions: Sequence[queues.Subscription]) -> None:
        """Returns once `stopping` is set and the work in hand has come to rest."""
        self._backlog.start(self._work)
        _start(self._serve)
        if interval:
            _start(self._keep_time, interval)
        if watch:
            _start(Watcher(self._ports, self._notice).run, self.stopping)
        for subscription in subscriptions:
            _start(pulling.pull, self._instance, subscription, self._backlog, self.stopping)
        log("INFO", "serving", host=self._http.bind_addr[0], port=self._http.bind_addr[1])
        while not self.stopping.is_set():
            time.sleep(0.1)  # A signal may reach any thread, but its handler runs only when this one wakes.
        self._backlog.close()
        self._dispatcher.stop()
        self._http.stop()
        self._backlog.join()
        log("INFO", "stopped")

    def _serve(self) -> None:
        try:
            self._http.serve()
        finally:
            self.stopping.set()

    def _keep_time(self, interval: float) -> None:
        self._backlog.put(Tick())
        while not self.stopping.wait(interval):
            self._backlog.put(Tick())

    def _work(self, work: Requeue | Tick) -> None:
        try:
            self._instance.handle("tick", [work])
        except GlowplugError:  # It has been logged. Like any queue, this one delivers again.
            self.stopping.wait(queues.RETRY_SECONDS)
            self._backlog.put(work)

    def _notice(self, triggers: Sequence[Trigger]) -> None:
        try:
            self._instance.handle("audit", triggers)
        except GlowplugError:
            self._backlog.put(Tick())

    def _application(self, environ: dict[str, Any], start_response: Callable[..., object]) -> Iterable[bytes]:
        response = self._route(environ)
        body = response.body.encode()
        headers = [*response.headers.items(), ("Content-Length", str(len(body)))]
        start_response(f"{response.status} {HTTPStatus(response.status).phrase}", headers)
        return [] if environ["REQUEST_METHOD"] == "HEAD" else [body]

    def _route(self, environ: Mapping[str, Any]) -> webhook.Response:
        route, request = environ["PATH_INFO"].strip("/"), wsgi.request(environ)
        if self.stopping.is_set():
            return webhook.answer(503, {"error": "the server is stopping"}, {"Retry-After": "5"})
        if route in FUNCTIONS:
            return webhook.respond(self._instance, route, request)
        if route == "metrics":
            return webhook.guarded(self._instance, request, _metrics)
        if route == "healthz":
            return webhook.answer(200, {"status": "ok"})
        return webhook.answer(404, {"error": "the routes are /push, /tick, /audit, /metrics and /healthz"})


def _metrics() -> webhook.Response:
    return webhook.Response(
        200, metrics.render(), {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
    )


def _listen(host: str, port: int, application: Any) -> Any:
    server = HttpServer(
        (host, port), application, _THREADS, "glowplug", request_queue_size=_CONNECTION_BACKLOG
    )
    server.max_request_header_size = _MAX_HEADER_BYTES
    server.max_request_body_size = 2 * MAX_BYTES  # It reads to the end of what we refuse; this bounds that.
    try:
        server.prepare()
    except OSError as error:
        message = f"cannot listen on {host}:{port}: {error}"
        raise GlowplugError(message, reason="CannotListen", fix="Choose another --host or --port.") from None
    return server


def _start(target: Callable[..., object], *arguments: object) -> None:
    Thread(target=target, args=arguments, daemon=True).start()
