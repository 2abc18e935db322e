"""Tells which of the things that a list or a watch reports are news. It keeps a few bytes an object."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from glowplug.cluster.kinds import Json
from glowplug.cluster.query import Query
from glowplug.cluster.transport import FIELD_MANAGER
from glowplug.events.triggers import Change


class Sighting(NamedTuple):
    key: tuple[str, str]  # Namespace and name.
    uid: str
    content: int  # A hash of all that matters.
    our_write: str  # When Glowplug last wrote it, if ever.
    only_ours: bool


class Changes:
    def __init__(self, query: Query) -> None:
        self._query = query
        self._known: dict[tuple[str, str], Sighting] = {}

    def sight(self, body: Json) -> Sighting:
        metadata = body["metadata"]
        writers = metadata.get("managedFields") or ()
        ours = [entry.get("time", "") for entry in writers if entry.get("manager") == FIELD_MANAGER]
        key = metadata.get("namespace", ""), metadata["name"]
        content = hash(json.dumps(self._content(body), sort_keys=True))
        return Sighting(key, metadata["uid"], content, max(ours, default=""), 0 < len(ours) == len(writers))

    def listed(self, sightings: Iterable[Sighting]) -> list[Change]:
        """What has happened while no watch was open. Who did it cannot be told."""
        before, self._known = self._known, {now.key: now for now in sightings}
        verbs = {key: _verb(before.get(key), now) for key, now in self._known.items()}
        verbs |= dict.fromkeys(before.keys() - self._known.keys(), "delete")
        return [self._change(verb, key) for key, verb in verbs.items() if verb]

    def watched(self, event: str, body: Json) -> list[Change]:
        now = self.sight(body)
        before = self._known.pop(now.key, None)
        if event == "DELETED":
            return [self._change("delete", now.key)]
        self._known[now.key] = now
        # An event is one write, and only the writer's own time moves in `managedFields`.
        own = now.our_write > before.our_write if before else now.only_ours
        return [self._change(verb, now.key)] if not own and (verb := _verb(before, now)) else []

    def _content(self, body: Json) -> object:
        """Leaves out the status, which churns, but for whether the object is Ready."""
        metadata = {key: value for key, value in body["metadata"].items() if key != "managedFields"}
        if not self._query.metadata_only or "generation" in metadata:
            del metadata["resourceVersion"]  # Otherwise it is the only sign that the data has changed.
        conditions = (body.get("status") or {}).get("conditions") or ()
        ready = [condition.get("status") for condition in conditions if condition.get("type") == "Ready"]
        # A list's items have no kind and apiVersion, and a watch's do.
        return {**body, "kind": "", "apiVersion": "", "metadata": metadata, "status": ready}

    def _change(self, verb: str, key: tuple[str, str]) -> Change:
        return Change(verb, self._query.kind.group, self._query.kind.plural, *key)


def _verb(before: Sighting | None, now: Sighting) -> str:
    if not before or before.uid != now.uid:
        return "create"
    return "update" if before.content != now.content else ""
