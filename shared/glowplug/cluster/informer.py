"""Lists that stay current for the length of one invocation.

A rollout plans again each time a Job ends. Listing every node for each of those passes would make its cost
quadratic, so the first pass lists, and the later ones are fed by watches and by our own writes. A single pass
never opens a watch.
"""

import time
from collections.abc import Callable
from threading import Event, Lock, Thread
from typing import Any, Generic, NamedTuple, Self, TypeVar

from glowplug.cluster.client import Cluster
from glowplug.cluster.kinds import Json, Kind, ObjectRef
from glowplug.cluster.query import Query
from glowplug.cluster.selectors import Selector
from glowplug.cluster.watch import Watch
from glowplug.errors import GlowplugError

T = TypeVar("T")

_POLL_SECONDS = 1.0  # How soon a list is read again when its watch has failed.


def _whole(body: Json) -> Json:
    return body


class _Entry(NamedTuple, Generic[T]):
    uid: str
    version: int
    value: T


class _Mirror(Generic[T]):
    def __init__(self, cluster: Cluster, query: Query, parse: Callable[[Json], T], changed: Event) -> None:
        self.query = query
        self.broken = False
        self._parse = parse
        self._changed = changed
        self._lock = Lock()
        self._deleted: set[str] = set()
        self._thread: Thread | None = None
        entries, version = cluster.scan(query, self._entry)
        self._entries = dict(entries)
        self._watch: Watch = cluster.watch(query, version)

    def values(self) -> list[T]:
        with self._lock:
            return [entry.value for entry in self._entries.values()]

    def put(self, body: Json) -> None:
        key, entry = self._entry(body)
        with self._lock:
            held = self._entries.get(key)
            if entry.uid in self._deleted or (held and held.version >= entry.version):
                return  # The watch is behind our own write.
            self._entries[key] = entry
        if not held or held.value != entry.value:
            self._changed.set()

    def drop(self, target: ObjectRef, version: int | None = None) -> None:
        """Without a version the object is gone for good; with one it may only have left the selector."""
        key = target.namespace, target.name
        with self._lock:
            if version is None:
                self._deleted.add(target.uid)
            held = self._entries.get(key)
            if held and held.uid == target.uid and (version is None or held.version <= version):
                del self._entries[key]
                self._changed.set()

    def follow(self) -> None:
        if not self._thread:
            self._thread = Thread(target=self._follow, daemon=True)
            self._thread.start()

    def close(self) -> None:
        self._watch.close()
        if self._thread:
            self._thread.join(timeout=1)

    def _follow(self) -> None:
        try:
            while not self._watch.closed:
                started = time.monotonic()
                for verb, body in self._watch:
                    if verb == "DELETED":
                        self.drop(ObjectRef.to(self.query.kind, body), _version(body))
                    else:
                        self.put(body)
                if time.monotonic() - started < _POLL_SECONDS:
                    return  # Something on the way cuts watches short.
        except (GlowplugError, ValueError):
            pass  # The next read lists afresh, and raises if the cause has not passed.
        finally:
            self.broken = True

    def _entry(self, body: Json) -> tuple[tuple[str, str], _Entry[T]]:
        metadata = body["metadata"]
        entry = _Entry(metadata.get("uid", ""), _version(body), self._parse(body))
        return (metadata.get("namespace", ""), metadata["name"]), entry


class Informers:
    """Reads made through this need `list` and `watch`. What they return may lag, and must not be modified."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._mirrors: dict[tuple[Query, object], _Mirror[Any]] = {}
        self._changed = Event()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for mirror in self._mirrors.values():
            mirror.close()

    def items(self, query: Query) -> list[Json]:
        return self.parsed(query, _whole)

    def get(self, kind: Kind, namespace: str, name: str) -> Json | None:
        return next(iter(self.items(Query(kind, namespace, name))), None)

    def parsed(self, query: Query, parse: Callable[[Json], T]) -> list[T]:
        """Keeps only what `parse` returns, and wakes `wait` only when that differs. Pass no lambda."""
        mirror = self._mirrors.get((query, parse))
        if not mirror or mirror.broken:
            mirror = self._mirrors[query, parse] = _Mirror(self._cluster, query, parse, self._changed)
        return mirror.values()

    def wait(self, seconds: float) -> None:
        """Returns as soon as something that was read has changed, or after `seconds`."""
        mirrors = list(self._mirrors.values())
        for mirror in mirrors:
            mirror.follow()
        until = time.monotonic() + seconds
        healthy = [mirror for mirror in mirrors if not mirror.broken]
        while self._cluster.deadline.remaining and (left := until - time.monotonic()) > 0:
            step = min(left, _POLL_SECONDS, self._cluster.deadline.remaining)
            if self._changed.wait(step) or any(mirror.broken for mirror in healthy):
                break
        self._changed.clear()

    def record_write(self, kind: Kind, body: Json) -> None:
        """Takes in the answer to a write, so that the next pass sees it however slow the watch is."""
        target = ObjectRef.to(kind, body)
        for mirror in self._covering(target):
            if not Selector.parse(mirror.query.labels).matches(body["metadata"].get("labels") or {}):
                mirror.drop(target, _version(body))
            elif not mirror.query.fields:
                mirror.put(body)

    def record_delete(self, target: ObjectRef) -> None:
        for mirror in self._covering(target):
            mirror.drop(target)

    def _covering(self, target: ObjectRef) -> list[_Mirror[Any]]:
        return [
            mirror
            for mirror in list(self._mirrors.values())
            if mirror.query.kind == target.kind
            and mirror.query.namespace in ("", target.namespace)
            and mirror.query.name in ("", target.name)
        ]


def _version(body: Json) -> int:
    return int(body["metadata"].get("resourceVersion") or 0)
