"""From settings and Catalog objects to sources, and from a source to its registry."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from glowplug.capabilities.catalogs.resource import KIND, Catalog
from glowplug.capabilities.catalogs.settings import CatalogSettings
from glowplug.capabilities.catalogs.state import Source, State
from glowplug.cluster.errors import Forbidden, NotFound
from glowplug.cluster.kinds import SECRET
from glowplug.cluster.query import Query
from glowplug.errors import GlowplugError
from glowplug.reconcile.context import Context
from glowplug.reconcile.records import Record
from glowplug.registry.client import Registry
from glowplug.registry.reference import BadReference, ImageRef


class BadSource(GlowplugError):
    reason = "InvalidSource"
    fix = "Give the Catalog `spec.source.type: image` and a valid `spec.source.image.ref`."


class LeftAlone(GlowplugError):
    """Another controller may be serving the Catalog, so nothing is written for it."""


@dataclass(frozen=True)
class Wish:
    name: str
    source: Source
    catalog: Catalog | None = None
    fault: GlowplugError | None = None


def read_catalogs(ctx: Context) -> list[Catalog]:
    try:
        found = ctx.informers.parsed(Query(KIND), Catalog.parse)
    except NotFound:  # The CRD is not installed.
        return []
    return sorted((catalog for catalog in found if not catalog.deleting), key=lambda each: each.target.name)


def owners(ctx: Context, records: Iterable[Record[State]]) -> dict[str, Catalog]:
    """By the record's name, the Catalog that it was made for, when Catalogs are no longer to be served."""
    names = {record.value.source.owner: record.name for record in records if record.value.source.owner}
    try:
        catalogs = read_catalogs(ctx) if names else []
    except Forbidden:  # The rights went with the setting, and the status stays as it is.
        return {}
    return {names[catalog.target.uid]: catalog for catalog in catalogs if catalog.target.uid in names}


def wishes(settings: CatalogSettings, catalogs: Iterable[Catalog]) -> Iterator[Wish]:
    """The configuration's come first."""

    def source(ref: str, secret: str | None, way: str, directory: str | None, owner: str = "") -> Source:
        by_job, directory = way == "job", directory or settings.directory or ""
        return Source(
            ref, settings.store or "", secret or "", directory, by_job, by_job and settings.run_as_root, owner
        )

    for entry in settings.images:
        yield Wish(
            entry.name, source(str(entry.ref), entry.pull_secret, settings.way(entry), entry.directory)
        )
    for catalog in catalogs:
        asked = source(catalog.ref[:500], catalog.pull_secret, settings.unpack, None, catalog.target.uid)
        yield Wish(catalog.target.name, asked, catalog, _fault(settings, catalog))


def registry_for(ctx: Context, source: Source) -> Registry:
    if not source.pull_secret:
        return ctx.registry
    secret = ctx.cluster.get(SECRET, ctx.namespace, source.pull_secret)
    if secret is None:
        message = f"there is no Secret {ctx.namespace}/{source.pull_secret}"
        raise GlowplugError(message, reason="NoPullSecret", fix="Create it in Glowplug's namespace.")
    return ctx.registry.with_secrets([secret])


def resolve(ctx: Context, source: Source) -> str:
    """The image, by digest, that the source names now."""
    ref = ImageRef.parse(source.ref)
    return str(ref.with_digest(registry_for(ctx, source).digest(ref)))


def _fault(settings: CatalogSettings, catalog: Catalog) -> GlowplugError | None:
    if catalog.finalizer:
        return LeftAlone(
            f"it has catalogd's finalizer {catalog.finalizer}, and is left to catalogd",
            reason="ServedByCatalogd",
            fix="Stop catalogd and remove the finalizer, or set catalogs.objects to false.",
        )
    if not settings.store:
        return LeftAlone("there is nowhere to put the content", reason="NoStore", fix="Set catalogs.store.")
    if catalog.type.lower() != "image":
        return BadSource(f"the source's type is {catalog.type[:100]!r}, and only 'image' can be unpacked")
    if not catalog.ref:
        return BadSource("the source has no image")
    try:
        ImageRef.parse(catalog.ref)
    except BadReference as error:
        return BadSource(str(error))
    return None
