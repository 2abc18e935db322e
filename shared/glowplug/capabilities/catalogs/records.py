"""The ConfigMaps. One object holds a catalog's state and its plain keys, so one write switches both."""

from collections.abc import Collection, Iterator
from dataclasses import asdict, dataclass, replace
from typing import TypeVar

from glowplug.capabilities.catalogs.content import store_of
from glowplug.capabilities.catalogs.state import Retired, State
from glowplug.cluster.kinds import CONFIG_MAP, Json, ObjectRef
from glowplug.cluster.query import Query
from glowplug.cluster.units import show_time
from glowplug.errors import GlowplugError
from glowplug.reconcile import ownership
from glowplug.reconcile.actions import Action
from glowplug.reconcile.context import Context
from glowplug.reconcile.records import RECORD, Record, RecordType

NAME = "catalogs"
PREFIX = "glowplug-catalog-"
TRASH_NAME = "glowplug-catalogs-trash"

_LONGEST_NAME = 253


class _Published(RecordType[State]):
    def encode(self, target: ObjectRef, value: State) -> Json:
        body = super().encode(target, value)
        return body | {"data": plain_keys(value) | body.get("data", {})}


@dataclass(frozen=True, slots=True)
class Trash:
    """What removed catalogs have left in the store."""

    retired: tuple[Retired, ...] = ()


T = TypeVar("T", State, Trash)

CATALOG = _Published(NAME, "catalog", State)
TRASH = RecordType(NAME, "trash", Trash)


def plain_keys(state: State) -> dict[str, str]:
    """The keys after `ref` tell of the content that is served, which outlasts a failure to replace it."""
    keys = {"phase": state.phase, "message": state.message, "ref": state.source.ref}
    if content := state.content:
        keys |= {"digest": content.digest, "image": content.image, "contentURL": content.url}
        keys |= {"unpackedAt": show_time(content.at)}
        keys |= {name: str(count) for name, count in asdict(content.counts).items()}
    return keys


def forget(record: Record[T], folders: Collection[str]) -> list[Action]:
    """The action that takes these off its retired folders."""
    left = tuple(retired for retired in record.value.retired if retired.folder not in folders)
    return record.save(replace(record.value, retired=left))


def forget_store(ctx: Context, store: str) -> Iterator[str]:
    """Takes the store's retired folders off every record, and yields them."""
    for record in read_all(ctx).values():
        if isinstance(record, Record):
            yield from _forget_in(ctx, record, store)
    yield from _forget_in(ctx, TRASH.read(ctx, TRASH_NAME), store)


def _forget_in(ctx: Context, record: Record[T], store: str) -> list[str]:
    folders = [retired.folder for retired in record.value.retired if store_of(retired.folder) == store]
    for action in forget(record, folders):
        action.run(ctx)
    return folders


def record_name(catalog: str) -> str:
    name = PREFIX + catalog
    return name if len(name) <= _LONGEST_NAME else ownership.dns_label(name, _LONGEST_NAME)


def read_all(ctx: Context) -> dict[str, Record[State] | GlowplugError]:
    """By the ConfigMap's name. One that cannot be read spares the others."""
    labels = f"{ownership.selector(NAME)},{RECORD}={CATALOG.name}"
    return dict(ctx.informers.parsed(Query(CONFIG_MAP, ctx.namespace, labels=labels), _decode))


def _decode(body: Json) -> tuple[str, Record[State] | GlowplugError]:
    try:
        return body["metadata"]["name"], CATALOG.decode(body)
    except GlowplugError as error:
        return body["metadata"]["name"], error
