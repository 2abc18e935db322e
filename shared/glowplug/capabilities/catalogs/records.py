"""The ConfigMaps of `catalogs`.

Each catalog has one. It holds both our state and the plain keys that other programs read, so a single write
switches both.
"""

from collections.abc import Collection, Iterator
from typing import TypeVar

from msgspec import Struct, field
from msgspec.structs import asdict, replace

from glowplug.capabilities.catalogs import layout
from glowplug.capabilities.catalogs.recovery import recover_state
from glowplug.capabilities.catalogs.state import Retired, State
from glowplug.cluster.kinds import CONFIG_MAP, Json, ObjectRef
from glowplug.cluster.query import Query
from glowplug.cluster.units import show_time
from glowplug.errors import GlowplugError
from glowplug.reconcile import ownership
from glowplug.reconcile.actions import Action
from glowplug.reconcile.context import Context
from glowplug.reconcile.records import RECORD, Record, RecordType

CAPABILITY = "catalogs"
NAME_PREFIX = "glowplug-catalog-"
TRASH_NAME = "glowplug-catalogs-trash"

_MAX_CONFIG_MAP_NAME_LENGTH = 253


class Trash(Struct, frozen=True, omit_defaults=True):
    """The folders that removed catalogs have left in the store."""

    retired: tuple[Retired, ...] = ()


HasRetired = TypeVar("HasRetired", State, Trash)


class _CatalogRecordType(RecordType[State], frozen=True):
    def encode(self, target: ObjectRef, value: State) -> Json:
        body = super().encode(target, value)
        body["data"] = plain_keys(value) | body.get("data", {})
        return body

    def decode_or_empty(self, body: Json) -> Record[State]:
        """A damaged record does not come back empty, but with what its plain keys still tell."""
        record = super().decode_or_empty(body)
        if not record.is_damaged:
            return record
        catalog = record.name.removeprefix(NAME_PREFIX)
        return replace(record, value=recover_state(catalog, body.get("data") or {}))


CATALOG = _CatalogRecordType(CAPABILITY, "catalog", State)
TRASH = RecordType(CAPABILITY, "trash", Trash)


class CatalogRecords(Struct, frozen=True):
    """The record of every catalog, by its ConfigMap's name. One that cannot be read spares the others."""

    readable: dict[str, Record[State]] = field(default_factory=dict)
    unreadable: dict[str, GlowplugError] = field(default_factory=dict)


def read_all(ctx: Context) -> CatalogRecords:
    labels = f"{ownership.selector(CAPABILITY)},{RECORD}={CATALOG.name}"
    decoded = dict(ctx.informers.parsed(Query(CONFIG_MAP, ctx.namespace, labels=labels), _decode_by_name))

    records = CatalogRecords()
    for name in sorted(decoded):
        record = decoded[name]
        if isinstance(record, GlowplugError):
            records.unreadable[name] = record
        else:
            records.readable[name] = record
    return records


def read_one(ctx: Context, name: str) -> Record[State]:
    """`CATALOG.read` would have a damaged ConfigMap deleted, and its readers would lose `contentURL`."""
    body = ctx.informers.get(CONFIG_MAP, ctx.namespace, name)
    if body is None:
        return CATALOG.empty(ctx.namespace, name)
    return CATALOG.decode_or_empty(body)


def record_name(catalog: str) -> str:
    name = NAME_PREFIX + catalog
    if len(name) > _MAX_CONFIG_MAP_NAME_LENGTH:
        return ownership.dns_label(name, _MAX_CONFIG_MAP_NAME_LENGTH)
    return name


def plain_keys(state: State) -> dict[str, str]:
    """The keys after `ref` describe the content that is served, which outlasts a failure to replace it."""
    keys = {
        "phase": state.phase,
        "message": state.message,
        "ref": state.source.ref,
    }
    content = state.content
    if not content:
        return keys

    keys["digest"] = content.digest
    keys["image"] = content.image
    keys["contentURL"] = content.url
    keys["unpackedAt"] = show_time(content.at)
    for name, count in asdict(content.counts).items():
        keys[name] = str(count)
    return keys


def forget_folders(record: Record[HasRetired], folders: Collection[str]) -> list[Action]:
    """The actions that take these off the record's retired folders."""
    remaining = tuple(retired for retired in record.value.retired if retired.folder not in folders)
    return record.save(replace(record.value, retired=remaining))


def forget_store(ctx: Context, store: str) -> Iterator[str]:
    """Takes the store's retired folders off every record, and yields them."""
    for record in read_all(ctx).readable.values():
        yield from _forget_store_in(ctx, record, store)
    yield from _forget_store_in(ctx, TRASH.read(ctx, TRASH_NAME), store)


def _forget_store_in(ctx: Context, record: Record[HasRetired], store: str) -> list[str]:
    folders = []
    for retired in record.value.retired:
        if layout.store_of(retired.folder) == store:
            folders.append(retired.folder)
    for action in forget_folders(record, folders):
        action.run(ctx)
    return folders


def _decode_by_name(body: Json) -> tuple[str, Record[State] | GlowplugError]:
    name = body["metadata"]["name"]
    try:
        return name, CATALOG.decode_or_empty(body)
    except GlowplugError as error:
        return name, error
