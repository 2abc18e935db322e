"""State that must last, kept in ConfigMaps in Glowplug's namespace and changed under a resourceVersion."""

import base64
import gzip
import zlib
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, TypeVar

from pydantic import TypeAdapter

from glowplug.cluster.kinds import CONFIG_MAP, Json, ObjectRef
from glowplug.cluster.query import Query
from glowplug.errors import GlowplugError
from glowplug.reconcile import ownership
from glowplug.reconcile.actions import Action, Create, Delete, Replace
from glowplug.reconcile.context import Context

T = TypeVar("T")

FORMAT = f"{ownership.DOMAIN}/format"
RECORD = f"{ownership.DOMAIN}/record"

_PLAIN, _PACKED = "state.json", "state.json.gz"
_PACK_ABOVE = 32 << 10  # Smaller ones stay readable with kubectl.
_LARGEST = 900 << 10


class BadRecord(GlowplugError):
    reason = "UnreadableState"


@dataclass(frozen=True, eq=False)
class RecordType(Generic[T]):
    """One sort of record. `model` is a dataclass whose fields all have defaults."""

    capability: str
    name: str
    model: type[T]
    format: int = 1

    def read(self, ctx: Context, name: str) -> "Record[T]":
        """The record of that name; an empty one if there is none yet."""
        found = ctx.informers.parsed(Query(CONFIG_MAP, ctx.namespace, name), self._decode_or_error)
        return _unless_error(found[0]) if found else self.empty(ctx.namespace, name)

    def read_all(self, ctx: Context) -> "dict[str, Record[T]]":
        labels = f"{ownership.selector(self.capability)},{RECORD}={self.name}"
        found = ctx.informers.parsed(Query(CONFIG_MAP, ctx.namespace, labels=labels), self._decode_or_error)
        return {record.name: record for record in map(_unless_error, found)}

    def empty(self, namespace: str, name: str) -> "Record[T]":
        return Record(self, ObjectRef(CONFIG_MAP, namespace, name), "", self.model())

    def decode(self, body: Json) -> "Record[T]":
        target, metadata = ObjectRef.to(CONFIG_MAP, body), body["metadata"]
        if not ownership.is_ours(body):
            raise ownership.Foreign(target)
        try:
            if int(metadata["annotations"][FORMAT]) > self.format:
                message = f"{target} was written by a newer Glowplug, and is left as it is"
                raise BadRecord(message, reason="NewerState", fix="Upgrade this Glowplug.")
            packed = (body.get("binaryData") or {}).get(_PACKED)
            content = gzip.decompress(base64.b64decode(packed)) if packed else body["data"][_PLAIN]
            value = self._adapter.validate_json(content)
        except (KeyError, ValueError, OSError, EOFError, zlib.error):
            fix = f"Restore it, or start afresh: kubectl -n {target.namespace} delete configmap {target.name}"
            raise BadRecord(f"{target} is damaged", fix=fix) from None
        return Record(self, target, metadata["resourceVersion"], value)

    def encode(self, target: ObjectRef, value: T) -> Json:
        content = self._adapter.dump_json(value, exclude_defaults=True)
        if len(content) <= _PACK_ABOVE:
            fields: dict[str, Any] = {"data": {_PLAIN: content.decode()}}
        else:
            content = gzip.compress(content, compresslevel=4, mtime=0)
            fields = {"binaryData": {_PACKED: base64.b64encode(content).decode()}}
        if len(content) > _LARGEST:
            raise BadRecord(f"{target} would outgrow a ConfigMap", reason="StateTooLarge")
        marks: dict[str, Any] = {
            "more_labels": {RECORD: self.name},
            "annotations": {FORMAT: str(self.format)},
        }
        return ownership.new_object(
            CONFIG_MAP, self.capability, target.namespace, target.name, **marks, **fields
        )

    def show(self, value: T) -> Json:
        shown: Json = self._adapter.dump_python(value, mode="json", exclude_defaults=True)
        return shown

    def _decode_or_error(self, body: Json) -> "Record[T] | GlowplugError":
        try:
            return self.decode(body)
        except GlowplugError as error:  # Raised to whoever reads it, not in the watch that brings it.
            return error

    @cached_property
    def _adapter(self) -> TypeAdapter[T]:
        return TypeAdapter(self.model)


@dataclass(frozen=True)
class Record(Generic[T]):
    type: RecordType[T]
    target: ObjectRef
    version: str  # Empty if it is not stored.
    value: T

    @property
    def name(self) -> str:
        return self.target.name

    @property
    def exists(self) -> bool:
        return bool(self.version)

    def save(self, value: T) -> list[Action]:
        """The action that makes it hold `value`, or none if it does. An empty record is not kept."""
        if value == self.value:
            return []
        return self.delete() if value == self.type.model() else [Save(self, value)]

    def delete(self) -> list[Action]:
        return [Delete(self.target, self.version)] if self.version else []


@dataclass(frozen=True)
class Save(Action, Generic[T]):
    """Fails with Conflict unless the record is still as it was read."""

    record: Record[T] = field(repr=False)
    value: T

    def run(self, ctx: Context) -> None:
        body = self.record.type.encode(self.record.target, self.value)
        if not self.record.version:
            return Create(CONFIG_MAP, body).run(ctx)
        body["metadata"]["resourceVersion"] = self.record.version
        return Replace(CONFIG_MAP, body).run(ctx)

    def preview(self) -> Json:
        return self.record.type.show(self.value)

    def __str__(self) -> str:
        return f"save {self.record.target}"


def _unless_error(found: "Record[T] | GlowplugError") -> "Record[T]":
    if isinstance(found, GlowplugError):
        raise found
    return found
