"""Decides which of the differences that an Informer finds are worth a trigger."""

import json

from msgspec import Struct

from glowplug.cluster.informer import Delta
from glowplug.cluster.kinds import Json
from glowplug.cluster.query import Query
from glowplug.cluster.transport import FIELD_MANAGER
from glowplug.events.triggers import Change


class ObjectVersion(Struct, frozen=True):
    """The few bytes that `serve --watch` keeps for each object."""

    uid: str
    content_hash: int

    last_own_write: str
    """The time of Glowplug's last write, or "" if it never wrote this object."""

    has_only_own_writes: bool

    @staticmethod
    def of(query: Query, body: Json) -> "ObjectVersion":
        metadata = body["metadata"]
        writes = metadata.get("managedFields") or []
        own_write_times = []
        for write in writes:
            if write.get("manager") == FIELD_MANAGER:
                own_write_times.append(write.get("time", ""))
        content = json.dumps(_significant_content(query, body), sort_keys=True)
        return ObjectVersion(
            uid=metadata["uid"],
            content_hash=hash(content),
            last_own_write=max(own_write_times, default=""),
            has_only_own_writes=bool(writes) and len(own_write_times) == len(writes),
        )


def to_change(query: Query, delta: Delta[ObjectVersion]) -> Change | None:
    """Returns None if nothing significant has changed, or if Glowplug itself changed it."""
    verb = _verb(delta)
    if verb is None or _is_own_write(delta):
        return None
    return Change(
        verb=verb,
        group=query.kind.group,
        resource=query.kind.plural,
        namespace=delta.key.namespace,
        name=delta.key.name,
    )


def _verb(delta: Delta[ObjectVersion]) -> str | None:
    if delta.after is None:
        return "delete"
    if delta.before is None or delta.before.uid != delta.after.uid:
        return "create"
    if delta.before.content_hash != delta.after.content_hash:
        return "update"
    return None


def _is_own_write(delta: Delta[ObjectVersion]) -> bool:
    # A list may show several writes at once, and a deletion does not show who made it.
    if delta.from_list or delta.after is None:
        return False
    if delta.before is None:
        return delta.after.has_only_own_writes
    # A watch event is one write, and that moves only its writer's time in `managedFields`.
    return delta.after.last_own_write > delta.before.last_own_write


def _significant_content(query: Query, body: Json) -> Json:
    """The object without the fields that change all the time. Of its status, only Ready is kept."""
    metadata = dict(body["metadata"])
    metadata.pop("managedFields", None)
    # With only the metadata and no generation, the resourceVersion is the one sign that the data changed.
    if not query.metadata_only or "generation" in metadata:
        del metadata["resourceVersion"]

    status = body.get("status") or {}
    conditions = status.get("conditions") or []
    ready = [condition.get("status") for condition in conditions if condition.get("type") == "Ready"]

    content = {**body, "metadata": metadata, "status": ready}
    # A watch event has these fields, and an item of a list does not.
    content.pop("kind", None)
    content.pop("apiVersion", None)
    return content
