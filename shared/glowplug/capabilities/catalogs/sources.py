"""Which catalogs are asked for, and which image each of them names now."""

from collections.abc import Iterable

from msgspec import Struct

from glowplug.capabilities.catalogs.objects.base import CatalogObject
from glowplug.capabilities.catalogs.settings import CatalogSettings, Entry
from glowplug.capabilities.catalogs.state import Source
from glowplug.cluster.kinds import SECRET
from glowplug.errors import GlowplugError
from glowplug.reconcile.context import Context
from glowplug.registry.client import Registry
from glowplug.registry.reference import BadReference, ImageRef

# An object may hold any text as its reference, and that must not overfill the record.
_MAX_REF_LENGTH = 500


class BadSource(GlowplugError):
    reason = "InvalidSource"
    fix = "Give the Catalog `spec.source.type: image` and a valid `spec.source.image.ref`."


class LeftAlone(GlowplugError):
    """Another controller may be serving the object, so nothing is written for it."""


class DesiredCatalog(Struct, frozen=True):
    name: str
    source: Source

    owner: CatalogObject | None = None
    """The object that asks for it. An entry in the configuration has none."""

    error: GlowplugError | None = None
    """Why it cannot be unpacked."""


def desired_catalogs(settings: CatalogSettings, objects: Iterable[CatalogObject]) -> list[DesiredCatalog]:
    """The entries of the configuration come first, because the first catalog with a name wins it."""
    desired = [_from_entry(settings, entry) for entry in settings.images]
    desired += [_from_object(settings, catalog) for catalog in objects if catalog.is_available]
    return desired


def registry_for(ctx: Context, source: Source) -> Registry:
    """A client that logs in with the source's own pull Secret, and with no other."""
    if not source.pull_secret:
        return ctx.registry
    secret = ctx.cluster.get(SECRET, ctx.namespace, source.pull_secret)
    if secret is None:
        raise GlowplugError(
            f"there is no Secret {ctx.namespace}/{source.pull_secret}",
            reason="NoPullSecret",
            fix="Create it in Glowplug's namespace.",
        )
    return ctx.registry.with_secrets([secret])


def resolve(ctx: Context, source: Source) -> str:
    """The image, by digest, that the source names now."""
    ref = ImageRef.parse(source.ref)
    digest = registry_for(ctx, source).digest(ref)
    return str(ref.with_digest(digest))


def _from_entry(settings: CatalogSettings, entry: Entry) -> DesiredCatalog:
    by_job = settings.uses_job(entry)
    source = Source(
        ref=str(entry.ref),
        store=settings.store or "",
        pull_secret=entry.pull_secret or "",
        directory=entry.directory or settings.directory or "",
        by_job=by_job,
        as_root=by_job and settings.run_as_root,
    )
    return DesiredCatalog(entry.name, source)


def _from_object(settings: CatalogSettings, catalog: CatalogObject) -> DesiredCatalog:
    by_job = settings.unpack == "job"
    source = Source(
        ref=catalog.ref[:_MAX_REF_LENGTH],
        store=settings.store or "",
        pull_secret=catalog.pull_secret,
        directory=settings.directory or "",
        by_job=by_job,
        as_root=by_job and settings.run_as_root,
        owner=catalog.target.uid,
        owner_kind=catalog.KIND.name,
    )
    return DesiredCatalog(catalog.target.name, source, catalog, _object_error(settings, catalog))


def _object_error(settings: CatalogSettings, catalog: CatalogObject) -> GlowplugError | None:
    if catalog.is_left_to_catalogd:
        return LeftAlone(
            f"it has catalogd's finalizer {catalog.catalogd_finalizer}, and is left to catalogd",
            reason="ServedByCatalogd",
            fix="Stop catalogd and remove the finalizer, or set catalogs.objects to false.",
        )
    if not settings.store:
        return LeftAlone("there is nowhere to put the content", reason="NoStore", fix="Set catalogs.store.")
    if catalog.source_type.lower() != "image":
        source_type = catalog.source_type[:100]
        return BadSource(f"the source's type is {source_type!r}, and only 'image' can be unpacked")
    if not catalog.ref:
        return BadSource("the source has no image")
    try:
        ImageRef.parse(catalog.ref)
    except BadReference as error:
        return BadSource(str(error))
    return None
