"""Asks a catalog's registry and store about it, as far as the pending triggers give a reason to."""

from dataclasses import replace

from glowplug.capabilities.catalogs import sources
from glowplug.capabilities.catalogs.snapshot import ObservedCatalog
from glowplug.clouds.stores import open_store
from glowplug.errors import GlowplugError
from glowplug.events.triggers import Push, Tick
from glowplug.reconcile.context import Context, Mode
from glowplug.reconcile.pushes import is_about
from glowplug.registry.reference import ImageRef


def look_up(ctx: Context, catalog: ObservedCatalog) -> ObservedCatalog:
    """Returns the catalog with the answers added."""
    if not ctx.mode.asks_outside or not ctx.pending:
        return catalog
    # Opening a store imports a cloud's SDK, which a waiting webhook has no time for. The next tick checks.
    if Tick() in ctx.pending and ctx.mode is not Mode.QUICK:
        catalog = _check_content(ctx, catalog)
    if catalog.source_error:
        return catalog

    push = _latest_push(ctx, catalog)
    if catalog.source.by_job:
        return replace(catalog, push=push)  # Only a Job can see what the tag names.
    if push or Tick() in ctx.pending or _was_never_resolved(catalog):
        return _resolve(ctx, catalog)
    return catalog


def _check_content(ctx: Context, catalog: ObservedCatalog) -> ObservedCatalog:
    content = catalog.record.value.content
    if not content:
        return catalog
    try:
        sizes = open_store(content.folder, ctx.deadline).sizes()
    except GlowplugError as error:
        return replace(catalog, store_error=error)
    stored_objects, stored_bytes = content.stored
    is_lost = len(sizes) < stored_objects or sum(sizes.values()) < stored_bytes
    return replace(catalog, is_content_lost=is_lost)


def _latest_push(ctx: Context, catalog: ObservedCatalog) -> Push | None:
    ref = ImageRef.parse(catalog.source.ref)
    pushes = [trigger for trigger in ctx.pending if isinstance(trigger, Push) and is_about(trigger, ref)]
    return max(pushes, key=lambda push: push.received, default=None)


def _was_never_resolved(catalog: ObservedCatalog) -> bool:
    state = catalog.record.value
    if catalog.source != state.source:
        return True
    return not state.wanted and not state.failure


def _resolve(ctx: Context, catalog: ObservedCatalog) -> ObservedCatalog:
    try:
        image = sources.resolve(ctx, catalog.source)
    except GlowplugError as error:
        return replace(catalog, source_error=error)
    return replace(catalog, resolved_image=image)
