"""Reads the catalog objects of the kinds that are turned on."""

from collections.abc import Collection, Iterable

from glowplug.capabilities.catalogs.objects.base import CatalogObject
from glowplug.capabilities.catalogs.objects.catalog import Catalog
from glowplug.capabilities.catalogs.objects.cluster_catalog import ClusterCatalog
from glowplug.capabilities.catalogs.settings import CatalogSettings
from glowplug.capabilities.catalogs.state import Source, State
from glowplug.cluster.errors import Forbidden, NotFound
from glowplug.cluster.query import Query
from glowplug.reconcile.context import Context
from glowplug.reconcile.records import Record

ObjectType = type[CatalogObject]

ALL_TYPES: tuple[ObjectType, ...] = (Catalog, ClusterCatalog)


def enabled_types(settings: CatalogSettings) -> list[ObjectType]:
    types: list[ObjectType] = []
    if settings.objects:
        types.append(Catalog)
    if settings.cluster_catalogs:
        types.append(ClusterCatalog)
    return types


def owner_type(source: Source) -> ObjectType | None:
    if not source.owner:
        return None
    return ClusterCatalog if source.owner_kind == ClusterCatalog.KIND.name else Catalog


def read_objects(ctx: Context, object_type: ObjectType) -> list[CatalogObject]:
    """The objects that are not being deleted, by name. There are none if the CRD is not installed."""
    try:
        objects = ctx.informers.parsed(Query(object_type.KIND), object_type.parse)
    except NotFound:
        return []
    remaining = [catalog for catalog in objects if not catalog.deleting]
    return sorted(remaining, key=lambda catalog: catalog.target.name)


def former_owners(
    ctx: Context,
    records: Iterable[Record[State]],
    still_enabled: Collection[ObjectType] = (),
) -> dict[str, CatalogObject]:
    """The objects that these records were made for, by the record's name, if their kind is now turned off."""
    owners = {}
    for record in records:
        source = record.value.source
        object_type = owner_type(source)
        if not object_type or object_type in still_enabled:
            continue
        try:
            objects = read_objects(ctx, object_type)
        except Forbidden:
            continue  # The permissions went with the setting, so the status stays as it is.
        for catalog in objects:
            if catalog.target.uid == source.owner:
                owners[record.name] = catalog
    return owners
