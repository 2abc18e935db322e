"""The Informers of one invocation.

A rollout plans again each time a Job ends. Listing every node for each of those passes would make its cost
quadratic. So only the first pass lists, and watches and our own writes keep the lists current for the later
ones. An invocation with a single pass never opens a watch.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from threading import Event, Thread
from typing import Any, Self, TypeVar

from msgspec import Struct

from glowplug.cluster.client import Cluster, unparsed
from glowplug.cluster.informer import Delta, Informer
from glowplug.cluster.kinds import Json, Kind, ObjectRef
from glowplug.cluster.query import Query
from glowplug.cluster.selectors import Selector
from glowplug.errors import GlowplugError

T = TypeVar("T")

# While watches fail, lists are read again this often.
_POLL_SECONDS = 1.0


class _Watched(Struct):
    """An Informer, and the thread that runs its watch."""

    informer: Informer[Any]
    thread: Thread | None = None

    @property
    def is_stale(self) -> bool:
        """Whether the watch has ended, so that the next read must list again."""
        return self.thread is not None and not self.thread.is_alive()

    def start(self) -> None:
        if self.thread is None:
            self.thread = Thread(target=self._watch, daemon=True)
            self.thread.start()

    def stop(self) -> None:
        self.informer.close()
        if self.thread:
            self.thread.join(timeout=1)

    def _watch(self) -> None:
        # An error needs no report. The next read lists again, and raises it if the cause is still there.
        with suppress(GlowplugError, ValueError):
            while not self.informer.closed:
                started = time.monotonic()
                self.informer.watch()
                was_cut_short = time.monotonic() - started < _POLL_SECONDS
                if was_cut_short:
                    return


class Informers:
    """Cached reads, which need the RBAC verbs `list` and `watch`.

    What they return may lag behind the cluster, and must not be modified.
    """

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._watched: dict[tuple[Query, object], _Watched] = {}
        self._changed = Event()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for watched in self._watched.values():
            watched.stop()
        # Each Informer refers back to us, so its cache would otherwise last until the next search for cycles.
        self._watched.clear()

    def items(self, query: Query) -> list[Json]:
        return self.parsed(query, unparsed)

    def get(self, kind: Kind, namespace: str, name: str) -> Json | None:
        items = self.items(Query(kind, namespace, name))
        return items[0] if items else None

    def parsed(self, query: Query, parse: Callable[[Json], T]) -> list[T]:
        """Keeps only what `parse` returns, and wakes `wait` only when that changes.

        The cache is found again by the identity of `parse`, so do not pass a lambda.
        """
        watched = self._watched.get((query, parse))
        if watched is None or watched.is_stale:
            informer = Informer(query, parse, self._on_change)
            informer.relist(self._cluster)
            watched = _Watched(informer)
            self._watched[query, parse] = watched
        return watched.informer.values()

    def wait(self, seconds: float) -> None:
        """Returns as soon as something that was read has changed, or after `seconds`."""
        current = [watched for watched in list(self._watched.values()) if not watched.is_stale]
        for watched in current:
            watched.start()

        end = time.monotonic() + seconds
        while True:
            remaining = min(end - time.monotonic(), self._cluster.deadline.remaining)
            if remaining <= 0:
                break
            if self._changed.wait(min(remaining, _POLL_SECONDS)):
                break
            if any(watched.is_stale for watched in current):
                break
        self._changed.clear()

    def record_write(self, kind: Kind, body: Json) -> None:
        """Caches the response to a write, so that the next pass sees it however slow the watch is."""
        labels = body["metadata"].get("labels") or {}
        for informer in self._covering(ObjectRef.to(kind, body)):
            query = informer.query
            if not Selector.parse(query.labels).matches(labels):
                informer.remove(body)
            elif not query.fields:  # Only the API server can evaluate a field selector.
                informer.put(body)

    def record_delete(self, target: ObjectRef) -> None:
        for informer in self._covering(target):
            informer.remove_deleted(target)

    def _covering(self, target: ObjectRef) -> list[Informer[Any]]:
        informers = [watched.informer for watched in list(self._watched.values())]
        return [informer for informer in informers if informer.query.covers(target)]

    def _on_change(self, deltas: list[Delta[Any]]) -> None:
        # The pass that asked for a list sees its result, so that is no reason for another pass.
        if not deltas[0].from_list:
            self._changed.set()
