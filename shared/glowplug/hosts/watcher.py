"""`serve --watch`: turns API watches into the triggers that an audit stream would give."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from queue import SimpleQueue
from threading import Event, Thread

from glowplug.cluster.errors import Expired, NotFound
from glowplug.cluster.informer import Delta, Informer
from glowplug.cluster.query import Query
from glowplug.deadline import Deadline
from glowplug.errors import Unavailable
from glowplug.events.triggers import Change
from glowplug.hosts.changes import ObjectVersion, to_change
from glowplug.hosts.failures import log_failure
from glowplug.logs import log
from glowplug.manager.connection import Connection
from glowplug.manager.interests import changes_config, may_matter, watches

_MIN_BACKOFF_SECONDS = 0.1
_MAX_BACKOFF_SECONDS = 10.0
_CONFIG_CHECK_SECONDS = 60.0
_LIST_SECONDS = 300.0


class Watcher:
    """Watches whatever the current configuration cares about, and passes the changes to `handle`.

    The changes that arrive while `handle` is busy are passed on as one batch.
    """

    def __init__(self, connection: Connection, handle: Callable[[Sequence[Change]], None]) -> None:
        self._connection = connection
        self._handle = handle
        self._sources: dict[Query, ChangeSource] = {}
        self._pending: SimpleQueue[list[Change]] = SimpleQueue()
        self._config_changed = Event()

    def run(self, stopping: Event) -> None:
        Thread(target=self._deliver, args=(stopping,), daemon=True).start()
        while not stopping.is_set():
            self._config_changed.clear()
            try:
                queries = watches(self._connection)
            except Exception as error:
                log_failure(error, doing="finding what to watch")
                stopping.wait(_MAX_BACKOFF_SECONDS)
                continue
            self._watch_only(queries)
            self._config_changed.wait(_CONFIG_CHECK_SECONDS)

    def _watch_only(self, queries: Sequence[Query]) -> None:
        for query in list(self._sources):
            if query not in queries:
                self._sources.pop(query).close()
        for query in queries:
            if query not in self._sources:
                source = ChangeSource(self._connection, query, self._on_changes)
                self._sources[query] = source
                Thread(target=source.run, daemon=True).start()

    def _on_changes(self, changes: list[Change]) -> None:
        namespace = self._connection.namespace
        if any(changes_config(change, namespace) for change in changes):
            self._config_changed.set()
        relevant = [change for change in changes if may_matter(change, namespace)]
        if relevant:
            self._pending.put(relevant)

    def _deliver(self, stopping: Event) -> None:
        while True:
            batch = self._pending.get()
            if stopping.is_set():
                return
            while not self._pending.empty():
                batch += self._pending.get()
            self._handle(batch)


class ChangeSource:
    """Runs one Informer until it is closed, and backs off while that fails.

    All that the first list finds is reported as created, so nothing is missed between a tick and the watch.
    """

    def __init__(
        self,
        connection: Connection,
        query: Query,
        on_changes: Callable[[list[Change]], None],
    ) -> None:
        self._connection = connection
        self._query = query
        self._on_changes = on_changes
        self._informer = Informer(query, partial(ObjectVersion.of, query), self._on_deltas)
        self._closed = Event()
        self._backoff_seconds = 0.0
        self._logged_error_type: type[Exception] | None = None

    def run(self) -> None:
        while not self._closed.wait(self._backoff_seconds):
            started = time.monotonic()
            try:
                self._list_and_watch()
            except Exception as error:
                self._back_off(started)
                self._log_once(error)
            else:
                self._back_off(started)

    def close(self) -> None:
        self._closed.set()
        self._informer.close()

    def _list_and_watch(self) -> None:
        if self._informer.needs_list:
            cluster = self._connection.cluster(Deadline(_LIST_SECONDS))
            self._informer.relist(cluster)
            log("INFO", "watching", path=self._query.path, name=self._query.name)
        self._informer.watch()

    def _on_deltas(self, deltas: list[Delta[ObjectVersion]]) -> None:
        if not deltas[0].from_list:
            self._reset_backoff()  # The watch works.
        changes = [to_change(self._query, delta) for delta in deltas]
        self._on_changes([change for change in changes if change])

    def _back_off(self, attempt_started: float) -> None:
        worked_for_a_while = time.monotonic() - attempt_started > _MAX_BACKOFF_SECONDS
        if worked_for_a_while:
            self._reset_backoff()
        doubled = max(2 * self._backoff_seconds, _MIN_BACKOFF_SECONDS)
        self._backoff_seconds = min(doubled, _MAX_BACKOFF_SECONDS)

    def _reset_backoff(self) -> None:
        self._backoff_seconds = 0.0
        self._logged_error_type = None

    def _log_once(self, error: Exception) -> None:
        # It is normal for a watch to drop or expire now and then.
        keeps_failing = self._backoff_seconds >= _MAX_BACKOFF_SECONDS
        if isinstance(error, Expired | Unavailable) and not keeps_failing:
            return
        if type(error) is self._logged_error_type:
            return
        self._logged_error_type = type(error)
        if isinstance(error, NotFound):
            log("INFO", "the cluster does not serve this kind yet", path=self._query.path)
        else:
            log_failure(error, doing="watching", path=self._query.path)
