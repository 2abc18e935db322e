"""`serve --watch`: turns API watches into the hints that an audit stream would give."""

import time
from collections.abc import Callable, Sequence
from queue import SimpleQueue
from threading import Event, Thread

from glowplug.cluster.errors import Expired, NotFound
from glowplug.cluster.query import Query
from glowplug.cluster.watch import Watch
from glowplug.deadline import Deadline
from glowplug.errors import Unavailable
from glowplug.events.triggers import Change
from glowplug.hosts.changes import Changes
from glowplug.hosts.instance import report
from glowplug.logs import log
from glowplug.manager.connection import Connection
from glowplug.manager.interests import changes_config, may_matter, watches

_SHORTEST_PAUSE = 0.1
_LONGEST_PAUSE = 10.0
_REVIEW_SECONDS = 60.0
_LIST_SECONDS = 300.0


class Watcher:
    """Follows what the present configuration cares about. Changes that pile up meanwhile make one batch."""

    def __init__(self, connection: Connection, notice: Callable[[Sequence[Change]], None]) -> None:
        self._ports = connection
        self._notice = notice
        self._changes: SimpleQueue[list[Change]] = SimpleQueue()
        self._reconfigured = Event()

    def run(self, stopping: Event) -> None:
        Thread(target=self._deliver, args=(stopping,), daemon=True).start()
        followers: dict[Query, Follower] = {}
        while not stopping.is_set():
            self._reconfigured.clear()
            try:
                wanted = watches(self._ports)
            except Exception as error:
                report(error, doing="finding what to watch")
                stopping.wait(_LONGEST_PAUSE)
                continue
            for query in followers.keys() - wanted:
                followers.pop(query).close()
            for query in wanted - followers.keys():
                followers[query] = Follower(self._ports, query, self._take)
                Thread(target=followers[query].run, daemon=True).start()
            self._reconfigured.wait(_REVIEW_SECONDS)

    def _take(self, changes: list[Change]) -> None:
        namespace = self._ports.namespace
        if any(changes_config(change, namespace) for change in changes):
            self._reconfigured.set()
        if news := [change for change in changes if may_matter(change, namespace)]:
            self._changes.put(news)

    def _deliver(self, stopping: Event) -> None:
        while (batch := self._changes.get()) and not stopping.is_set():
            while not self._changes.empty():
                batch += self._changes.get()
            self._notice(batch)


class Follower:
    """Lists, then watches. A dropped watch resumes where it was, and an expired one starts with a new list.

    All that the first list finds is reported as created, so nothing falls between a tick and the watch.
    """

    def __init__(self, connection: Connection, query: Query, take: Callable[[list[Change]], None]) -> None:
        self._ports = connection
        self._query = query
        self._take = take
        self._changes = Changes(query)
        self._watch: Watch | None = None
        self._closed = Event()
        self._pause = 0.0
        self._trouble: type[Exception] | None = None

    def run(self) -> None:
        while not self._closed.wait(self._pause):
            started, error = time.monotonic(), None
            try:
                self._follow()
            except Exception as raised:
                error = raised
            if time.monotonic() - started > _LONGEST_PAUSE:
                self._pause, self._trouble = 0.0, None
            self._pause = min(max(2 * self._pause, _SHORTEST_PAUSE), _LONGEST_PAUSE)
            if error:
                self._recover_from(error)

    def close(self) -> None:
        self._closed.set()
        if watch := self._watch:
            watch.close()

    def _follow(self) -> None:
        if not self._watch:
            cluster = self._ports.cluster(Deadline(_LIST_SECONDS))
            sightings, version = cluster.scan(self._query, self._changes.sight)
            self._take(self._changes.listed(sightings))
            self._watch = cluster.watch(self._query, version)
            log("INFO", "watching", path=self._query.path, name=self._query.name)
        for event, body in self._watch:
            if self._closed.is_set():
                return
            self._pause, self._trouble = 0.0, None
            self._take(self._changes.watched(event, body))

    def _recover_from(self, error: Exception) -> None:
        """Logs each kind of trouble once. That a watch drops or expires now and then is none."""
        # A restored or replaced API server calls our version too large, for ever, and not expired.
        if not isinstance(error, Unavailable) or "resource version" in str(error):
            self._watch = None
        is_routine = isinstance(error, Expired | Unavailable) and self._pause < _LONGEST_PAUSE
        if is_routine or type(error) is self._trouble:
            return
        self._trouble = type(error)
        if isinstance(error, NotFound):
            log("INFO", "the cluster does not serve this kind yet", path=self._query.path)
        else:
            report(error, doing="watching", path=self._query.path)
