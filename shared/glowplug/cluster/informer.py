"""A cache of API objects that a list fills and a watch keeps current."""

from collections.abc import Callable
from threading import Lock
from typing import Generic, NamedTuple, TypeVar

from msgspec import Struct

from glowplug.cluster.client import Cluster
from glowplug.cluster.kinds import Json, ObjectRef
from glowplug.cluster.query import Query
from glowplug.cluster.watch import Watch
from glowplug.errors import Unavailable

T = TypeVar("T")


class ObjectKey(NamedTuple):
    namespace: str
    name: str


class Delta(Struct, Generic[T], frozen=True):
    """How one cached object changed. `before` is None for a new object, and `after` for one that is gone."""

    key: ObjectKey
    before: T | None
    after: T | None

    from_list: bool = False
    """A list found the difference, so it may be the sum of several writes."""


class _Entry(NamedTuple, Generic[T]):
    key: ObjectKey
    uid: str
    version: int
    value: T


class Informer(Generic[T]):
    """Keeps what `parse` returns for each object, and calls `on_change` whenever that differs.

    Call `watch` again and again, and `relist` before it whenever `needs_list` is true.
    Other threads may use the remaining methods meanwhile.
    """

    def __init__(
        self,
        query: Query,
        parse: Callable[[Json], T],
        on_change: Callable[[list[Delta[T]]], None],
    ) -> None:
        self.query = query
        self.closed = False
        self._parse = parse
        self._on_change = on_change
        self._lock = Lock()
        self._entries: dict[ObjectKey, _Entry[T]] = {}
        self._deleted_uids: set[str] = set()
        self._watch: Watch | None = None

    @property
    def needs_list(self) -> bool:
        """Whether there is no resourceVersion from which a watch could go on."""
        return self._watch is None

    def values(self) -> list[T]:
        with self._lock:
            return [entry.value for entry in self._entries.values()]

    def relist(self, cluster: Cluster) -> None:
        """Replaces the cache with a fresh list, and reports all differences in one call."""
        listed, version = cluster.scan(self.query, self._entry)
        entries = {entry.key: entry for entry in listed}
        with self._lock:
            deltas = _differences(self._entries, entries)
            self._entries = entries
        self._watch = cluster.watch(self.query, version)
        if deltas:
            self._on_change(deltas)

    def watch(self) -> None:
        """Applies changes until the API server ends the request or `close` is called."""
        watch = self._watch
        if watch is None or self.closed:
            return
        try:
            for event in watch:
                if event.type == "DELETED":
                    self.remove(event.body)
                else:
                    self.put(event.body)
        except Exception as error:
            if not _can_resume_after(error):
                self._watch = None
            raise

    def close(self) -> None:
        self.closed = True
        watch = self._watch
        if watch:
            watch.close()

    def put(self, body: Json) -> None:
        """Stores an object, unless the cache has something newer."""
        entry = self._entry(body)
        with self._lock:
            cached = self._entries.get(entry.key)
            # Our own writes are stored at once, so the watch can be behind the cache.
            is_outdated = cached is not None and cached.version >= entry.version
            if is_outdated or entry.uid in self._deleted_uids:
                return
            self._entries[entry.key] = entry
        if cached is None:
            self._on_change([Delta(entry.key, None, entry.value)])
        elif cached.value != entry.value:
            self._on_change([Delta(entry.key, cached.value, entry.value)])

    def remove(self, body: Json) -> None:
        """Removes an object that was deleted or no longer matches the query. It may match again later."""
        target = ObjectRef.to(self.query.kind, body)
        self._remove(target, _resource_version(body))

    def remove_deleted(self, target: ObjectRef) -> None:
        """Removes an object that we deleted, and ignores whatever the watch still reports about it."""
        with self._lock:
            self._deleted_uids.add(target.uid)
        self._remove(target, float("inf"))

    def _remove(self, target: ObjectRef, up_to_version: float) -> None:
        key = ObjectKey(target.namespace, target.name)
        with self._lock:
            cached = self._entries.get(key)
            if cached is None or cached.uid != target.uid or cached.version > up_to_version:
                return
            del self._entries[key]
        self._on_change([Delta(key, cached.value, None)])

    def _entry(self, body: Json) -> _Entry[T]:
        metadata = body["metadata"]
        return _Entry(
            key=ObjectKey(metadata.get("namespace", ""), metadata["name"]),
            uid=metadata.get("uid", ""),
            version=_resource_version(body),
            value=self._parse(body),
        )


def _differences(old: dict[ObjectKey, _Entry[T]], new: dict[ObjectKey, _Entry[T]]) -> list[Delta[T]]:
    deltas = []
    for key, entry in new.items():
        before = old[key].value if key in old else None
        if before != entry.value:
            deltas.append(Delta(key, before, entry.value, from_list=True))
    for key, entry in old.items():
        if key not in new:
            deltas.append(Delta(key, entry.value, None, from_list=True))
    return deltas


def _can_resume_after(error: Exception) -> bool:
    if not isinstance(error, Unavailable):
        return False
    # An API server that was restored from a backup never reaches our resourceVersion. It does not say that
    # the version has expired, but that it is too large.
    return "resource version" not in str(error)


def _resource_version(body: Json) -> int:
    return int(body["metadata"].get("resourceVersion") or 0)
