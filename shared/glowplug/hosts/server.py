"""`glowplug serve`: the three functions in one process, with a timer and a queue of its own."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from threading import Event, Thread
from typing import Any

from glowplug.clouds import queues
from glowplug.errors import GlowplugError
from glowplug.events.triggers import Tick, Trigger
from glowplug.hosts import webhook, wsgi
from glowplug.hosts.catalog_routes import CatalogRoutes
from glowplug.hosts.http_server import HttpServer
from glowplug.hosts.instance import FUNCTIONS, Instance
from glowplug.hosts.subscriber import Subscriber
from glowplug.hosts.watcher import Watcher
from glowplug.hosts.webhook import HttpResponse, json_response
from glowplug.hosts.workqueue import QueueItem, WorkQueue
from glowplug.logs import log
from glowplug.manager import capabilities
from glowplug.manager.dispatcher import TICKS
from glowplug.reconcile import metrics


class Server:
    def __init__(
        self, environ: Mapping[str, str], host: str, port: int, metrics_port: int | None = None
    ) -> None:
        """Raises GlowplugError if the environment is wrong or the port is taken."""
        self.stopping = Event()
        self._queue = WorkQueue()
        self._instance = Instance(environ, publish=self._queue.put)
        self._dispatcher = self._instance.dispatcher()
        if self._instance.authenticator.refuses_all:
            log("WARNING", "GLOWPLUG_WEBHOOK_TOKEN is not set, so every route but /healthz refuses")
        self._catalog_routes = CatalogRoutes(self._instance)
        self._http = HttpServer(host, port, self._application)
        self._metrics_http = None
        if metrics_port is not None:
            self._metrics_http = HttpServer(host, metrics_port, _metrics_application)
        metrics.start_at_zero([TICKS, *capabilities.all_metrics()])

    def run(self, interval: float, watch: bool, subscriptions: Sequence[queues.Subscription]) -> None:
        """Returns once `stopping` is set and the work in progress has stopped."""
        self._queue.start(self._handle_work)
        _start_thread(self._serve_http, self._http)
        if self._metrics_http:
            _start_thread(self._serve_http, self._metrics_http)
        if interval:
            _start_thread(self._tick_every, interval)
        if watch:
            watcher = Watcher(self._instance.connection, self._handle_changes)
            _start_thread(watcher.run, self.stopping)
        for subscription in subscriptions:
            subscriber = Subscriber(self._instance, subscription, self._queue)
            _start_thread(subscriber.run, self.stopping)
        address = self._http.bind_addr
        log("INFO", "serving", host=address[0], port=address[1])

        # A signal may reach any thread, but Python runs its handler only when the main thread wakes up.
        while not self.stopping.is_set():
            time.sleep(0.1)

        self._queue.close()
        self._dispatcher.stop()
        self._http.stop()
        if self._metrics_http:
            self._metrics_http.stop()
        self._queue.join()
        log("INFO", "stopped")

    def _serve_http(self, http: HttpServer) -> None:
        try:
            http.serve()
        finally:
            self.stopping.set()

    def _tick_every(self, seconds: float) -> None:
        self._queue.put(Tick())
        while not self.stopping.wait(seconds):
            self._queue.put(Tick())

    def _handle_work(self, work: QueueItem) -> None:
        try:
            self._instance.handle("tick", [work])
        except GlowplugError:
            # The error has been logged. Like a cloud's queue, ours delivers the work again.
            self.stopping.wait(queues.RETRY_SECONDS)
            self._queue.put(work)

    def _handle_changes(self, changes: Sequence[Trigger]) -> None:
        try:
            self._instance.handle("audit", changes)
        except GlowplugError:
            self._queue.put(Tick())

    def _application(self, environ: dict[str, Any], start_response: Callable[..., object]) -> Iterable[bytes]:
        if environ["PATH_INFO"].startswith("/catalogs/") and not self.stopping.is_set():
            return self._catalog_routes.respond(environ, start_response)
        return wsgi.send(self._route(environ), environ, start_response)

    def _route(self, environ: Mapping[str, Any]) -> HttpResponse:
        if self.stopping.is_set():
            return webhook.retry_later("the server is stopping")
        route = environ["PATH_INFO"].strip("/")
        request = wsgi.to_request(environ)
        if route in FUNCTIONS:
            return webhook.respond(self._instance, route, request)
        if route == "metrics":
            return webhook.if_authenticated(self._instance, request, _metrics)
        if route == "healthz":
            return json_response(200, {"status": "ok"})
        routes = "/push, /tick, /audit, /catalogs, /metrics and /healthz"
        return json_response(404, {"error": f"the routes are {routes}"})


def _metrics_application(environ: dict[str, Any], start_response: Callable[..., object]) -> Iterable[bytes]:
    """It asks for no token, and so it offers nothing else."""
    if environ["PATH_INFO"].strip("/") == "metrics":
        return wsgi.send(_metrics(), environ, start_response)
    return wsgi.send(json_response(404, {"error": "this port has only /metrics"}), environ, start_response)


def _metrics() -> HttpResponse:
    headers = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
    return HttpResponse(200, metrics.render(), headers)


def _start_thread(target: Callable[..., object], *arguments: object) -> None:
    Thread(target=target, args=arguments, daemon=True).start()
