"""Reads what a report is made from. Only the Events are essential, and the rest may be refused."""

import math
import time
from collections.abc import Callable
from typing import TypeVar

from msgspec import Struct, field

from glowplug.admin.report.objects import NodeReading, PodReading, Template
from glowplug.capabilities.report.records import HISTORY, HISTORY_NAME, History
from glowplug.cluster.errors import Forbidden
from glowplug.cluster.kinds import (
    CONFIG_MAP,
    CRON_JOB,
    DAEMON_SET,
    NODE,
    POD,
    REPLICA_SET,
    STATEFUL_SET,
    Json,
    Kind,
)
from glowplug.cluster.query import Query
from glowplug.errors import GlowplugError, Unavailable
from glowplug.reconcile.context import Context
from glowplug.reconcile.starts import events
from glowplug.reconcile.starts.events import PulledEvent

T = TypeVar("T")

Progress = Callable[[str], None]

_OBJECTS_PER_PROGRESS = 2000
_LOOK_EVERY_SECONDS = 1.0

# Each ReplicaSet is one revision of a Deployment, so together they say since when an image has been known.
_TEMPLATE_KINDS = (REPLICA_SET, STATEFUL_SET, DAEMON_SET, CRON_JOB)

_RIGHTS_FIX = (
    "It must list Events in all namespaces. The ClusterRole `view`, bound cluster-wide, allows that."
)


class Evidence(Struct):
    now: float = 0.0

    watched_since: float = math.inf

    events: list[PulledEvent] = field(default_factory=list)
    """After watching, this has each version of an Event that was seen."""

    pods: dict[str, PodReading] = field(default_factory=dict)
    """By UID."""

    nodes: dict[str, NodeReading] = field(default_factory=dict)
    templates: list[Template] = field(default_factory=list)
    history: History = field(default_factory=History)

    gaps: list[str] = field(default_factory=list)
    """What could not be read, and what follows from that."""


class Reader:
    def __init__(self, ctx: Context, progress: Progress) -> None:
        self._ctx = ctx
        self._progress = progress
        self._evidence = Evidence()
        self._refused: set[Kind] = set()

    def read(self) -> Evidence:
        evidence = self._evidence
        # The history comes first, so that it includes no Event that is newer than our list.
        evidence.history = self._read_history()
        evidence.events = self._read_events()
        evidence.now = self._ctx.clock()
        self._read_objects()
        return evidence

    def watch(self, seconds: float) -> Evidence:
        """Keeps the Events, pods and nodes that go away meanwhile. Ctrl-C ends the watching early."""
        evidence = self.read()
        versions = {(event.key, event.count): event for event in evidence.events}
        evidence.watched_since = evidence.now
        end = time.monotonic() + seconds
        try:
            while (remaining := end - time.monotonic()) > 0:
                self._look(versions)
                self._progress(f"Watching for {remaining:.0f} s more. Ctrl-C ends it early.")
                time.sleep(min(remaining, _LOOK_EVERY_SECONDS))
        except KeyboardInterrupt:
            pass
        versions.update({(event.key, event.count): event for event in self._read_events()})
        evidence.events = sorted(versions.values(), key=lambda event: event.count)
        evidence.now = self._ctx.clock()
        self._read_objects()
        return evidence

    def _look(self, versions: dict[tuple[str, int], PulledEvent]) -> None:
        informers = self._ctx.informers
        try:
            for event in filter(None, informers.parsed(events.QUERY, events.parse)):
                versions[event.key, event.count] = event
            if POD not in self._refused:
                self._note_pods(informers.parsed(Query(POD), PodReading.parse))
            if NODE not in self._refused:
                self._note_nodes(informers.parsed(Query(NODE), NodeReading.parse))
        except Unavailable:
            return  # The Events will still be there when the API server is back.
        informers.wait(0)  # Starts the watches.

    def _read_history(self) -> History:
        try:
            body = self._ctx.cluster.get(CONFIG_MAP, self._ctx.namespace, HISTORY_NAME)
            return HISTORY.decode(body).value if body else History()
        except Unavailable:
            raise
        except GlowplugError as error:
            self._note_gap(f"If ticks keep a history, it could not be read: {error}.")
            return History()

    def _read_events(self) -> list[PulledEvent]:
        try:
            return list(filter(None, self._list(events.QUERY, events.parse)))
        except Forbidden as error:
            raise GlowplugError(str(error), reason=error.reason, fix=_RIGHTS_FIX) from None

    def _read_objects(self) -> None:
        consequence = "more starts are estimated, and workloads are guessed from the names of their pods"
        self._note_pods(self._list_if_allowed(Query(POD), PodReading.parse, consequence))
        consequence = "pools and bytes are not known, and waiting for a new node is not told apart"
        self._note_nodes(self._list_if_allowed(Query(NODE), NodeReading.parse, consequence))
        self._evidence.templates = []
        for kind in _TEMPLATE_KINDS:
            consequence = "`auto` may save more than is shown"
            self._evidence.templates += self._list_if_allowed(Query(kind), Template.parse, consequence)

    def _note_pods(self, readings: list[PodReading]) -> None:
        self._evidence.pods.update((reading.pod.uid, reading) for reading in readings)

    def _note_nodes(self, readings: list[NodeReading]) -> None:
        self._evidence.nodes.update((reading.node.name, reading) for reading in readings)

    def _note_gap(self, text: str) -> None:
        if text not in self._evidence.gaps:
            self._evidence.gaps.append(text)

    def _list_if_allowed(self, query: Query, parse: Callable[[Json], T], consequence: str) -> list[T]:
        try:
            return self._list(query, parse)
        except Forbidden:
            self._refused.add(query.kind)
            self._note_gap(f"You may not list {query.kind.plural}, so {consequence}.")
            return []

    def _list(self, query: Query, parse: Callable[[Json], T]) -> list[T]:
        count = 0

        def parse_with_progress(body: Json) -> T:
            nonlocal count
            count += 1
            if count % _OBJECTS_PER_PROGRESS == 0:
                self._progress(f"Reading {query.kind.plural}: {count:,} so far")
            return parse(body)

        return self._ctx.cluster.parsed(query, parse_with_progress)
