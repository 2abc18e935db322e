"""State that must last, kept in ConfigMaps in Glowplug's namespace and changed under a resourceVersion."""

import base64
import gzip
import json
import zlib
from typing import Generic, TypeVar

import msgspec
from msgspec import Struct

from glowplug.cluster.errors import Conflict
from glowplug.cluster.kinds import CONFIG_MAP, Json, ObjectRef
from glowplug.cluster.query import Query
from glowplug.errors import GlowplugError
from glowplug.reconcile import ownership
from glowplug.reconcile.actions import Action, Create, Delete, Replace
from glowplug.reconcile.context import Context
from glowplug.reconcile.damage import DamagedRecords, KeepCopy

T = TypeVar("T")

FORMAT = f"{ownership.DOMAIN}/format"
RECORD = f"{ownership.DOMAIN}/record"
TYPE = f"{ownership.DOMAIN}/type"  # An annotation, from which lost labels are restored.

_PLAIN_KEY = "state.json"
_GZIP_KEY = "state.json.gz"
# Smaller records stay readable with kubectl.
_GZIP_ABOVE_BYTES = 32 << 10
_LARGEST_BYTES = 900 << 10

_DAMAGE_ERRORS = (KeyError, ValueError, OSError, EOFError, RecursionError, zlib.error, msgspec.DecodeError)


class BadRecord(GlowplugError):
    reason = "UnreadableState"


class RecordType(Struct, Generic[T], frozen=True, eq=False):
    """One sort of record. `model` is a Struct whose fields all have defaults, and that omits them."""

    capability: str
    name: str
    model: type[T]
    format: int = 1

    def read(self, ctx: Context, name: str) -> "Record[T]":
        """The record of that name. It is empty if there is none yet, or if it is damaged."""
        found = self._read(ctx, Query(CONFIG_MAP, ctx.namespace, name))
        return found[0] if found else self.empty(ctx.namespace, name)

    def read_all(self, ctx: Context) -> "dict[str, Record[T]]":
        labels = f"{ownership.selector(self.capability)},{RECORD}={self.name}"
        found = self._read(ctx, Query(CONFIG_MAP, ctx.namespace, labels=labels))
        return {record.name: record for record in found}

    def empty(self, namespace: str, name: str) -> "Record[T]":
        return Record(self, ObjectRef(CONFIG_MAP, namespace, name), "", self.model())

    def decode(self, body: Json) -> "Record[T]":
        """Raises if the ConfigMap is foreign, damaged, or of a newer format."""
        record = self.decode_or_empty(body)
        if record.is_damaged:
            raise BadRecord(f"{record.target} is damaged", fix="The next tick keeps a copy, and rebuilds it.")
        return record

    def decode_or_empty(self, body: Json) -> "Record[T]":
        """Like `decode`, but a damaged record comes back empty, with `is_damaged` set."""
        target = ObjectRef.to(CONFIG_MAP, body)
        version = body["metadata"]["resourceVersion"]
        if not ownership.is_ours(body) and not _has_format(body):
            raise ownership.Foreign(target)
        try:
            if int(body["metadata"]["annotations"][FORMAT]) > self.format:
                message = f"{target} was written by a newer Glowplug, and is left as it is"
                raise BadRecord(message, reason="NewerState", fix="Upgrade this Glowplug.")
            value = msgspec.json.decode(_content(body), type=self.model, strict=False)
        except _DAMAGE_ERRORS:
            return Record(self, target, version, self.model(), damaged_body=body)
        return Record(self, target, version, value)

    def encode(self, target: ObjectRef, value: T) -> Json:
        body = ownership.new_object(
            CONFIG_MAP,
            self.capability,
            target.namespace,
            target.name,
            more_labels={RECORD: self.name},
            annotations={FORMAT: str(self.format), TYPE: f"{self.capability}/{self.name}"},
        )
        content = msgspec.json.encode(value)
        if len(content) <= _GZIP_ABOVE_BYTES:
            body["data"] = {_PLAIN_KEY: content.decode()}
            return body

        compressed = gzip.compress(content, compresslevel=4, mtime=0)
        if len(compressed) > _LARGEST_BYTES:
            raise BadRecord(f"{target} would outgrow a ConfigMap", reason="StateTooLarge")
        body["binaryData"] = {_GZIP_KEY: base64.b64encode(compressed).decode()}
        return body

    def show(self, value: T) -> Json:
        shown: Json = json.loads(msgspec.json.encode(value))
        return shown

    def _read(self, ctx: Context, query: Query) -> "list[Record[T]]":
        records = []
        for record in ctx.informers.parsed(query, self._record_or_error):
            if isinstance(record, GlowplugError):
                raise record
            if record.damaged_body:
                ctx.cache.get(DamagedRecords).add(record.damaged_body)
            records.append(record)
        return records

    def _record_or_error(self, body: Json) -> "Record[T] | GlowplugError":
        # This runs in an informer's thread. The error must reach whoever reads the record instead.
        try:
            return self.decode_or_empty(body)
        except GlowplugError as error:
            return error


class Record(Struct, Generic[T], frozen=True):
    type: RecordType[T]
    target: ObjectRef

    version: str
    """The resourceVersion. Empty if the record is not stored."""

    value: T
    damaged_body: Json | None = None

    @property
    def name(self) -> str:
        return self.target.name

    @property
    def exists(self) -> bool:
        return bool(self.version)

    @property
    def is_damaged(self) -> bool:
        return self.damaged_body is not None

    def save(self, value: T) -> list[Action]:
        """The actions that make it hold `value`: none if it does already. An empty record is deleted."""
        if value == self.value and not self.is_damaged:
            return []
        if value == self.type.model():
            return self.delete()
        return [*self._keep_copy_if_damaged(), Save(self, value)]

    def delete(self) -> list[Action]:
        if not self.exists:
            return []
        return [*self._keep_copy_if_damaged(), Delete(self.target, self.version)]

    def _keep_copy_if_damaged(self) -> list[Action]:
        return [KeepCopy(self.damaged_body)] if self.damaged_body else []


class Save(Action, Generic[T], frozen=True):
    """Fails with Conflict unless the record is still as it was read."""

    record: Record[T]
    value: T

    def run(self, ctx: Context) -> None:
        body = self.record.type.encode(self.record.target, self.value)
        if self.record.exists:
            body["metadata"]["resourceVersion"] = self.record.version
            Replace(CONFIG_MAP, body).run(ctx)
            return
        try:
            Create(CONFIG_MAP, body).run(ctx)
        except (Conflict, ownership.Foreign):
            if restore_labels(ctx, self.record.name, body["metadata"]["labels"]):
                raise Conflict(f"{self.record.target} had lost its labels") from None
            raise

    def preview(self) -> Json:
        return self.record.type.show(self.value)

    def __str__(self) -> str:
        return f"save {self.record.target}"


def restore_labels(ctx: Context, name: str, wanted: dict[str, str]) -> bool:
    """Records are listed by label. One that has lost a label would seem missing, and yet block its create."""
    stored = ctx.cluster.get(CONFIG_MAP, ctx.namespace, name)
    if not stored or not _has_format(stored):
        return False
    labels = stored["metadata"].get("labels") or {}
    restored = labels | wanted
    if restored == labels:
        return False
    stored["metadata"]["labels"] = restored
    Replace(CONFIG_MAP, stored).run(ctx)
    return True


def _has_format(body: Json) -> bool:
    annotations = body["metadata"].get("annotations") or {}
    return FORMAT in annotations


def _content(body: Json) -> str | bytes:
    binary_data = body.get("binaryData") or {}
    if compressed := binary_data.get(_GZIP_KEY):
        return gzip.decompress(base64.b64decode(compressed))
    data: dict[str, str] = body.get("data") or {}
    return data[_PLAIN_KEY]
