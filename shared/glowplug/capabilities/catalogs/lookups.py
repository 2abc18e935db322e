"""Asks each catalog's registry and store about it, as far as the pending triggers give a reason to.

Every lookup has a time limit of its own, so a registry or store that is slow holds up no other catalog.
"""

from collections.abc import Sequence
from functools import partial

from msgspec.structs import replace

from glowplug.capabilities.catalogs import layout, sources
from glowplug.capabilities.catalogs.snapshot import ObservedCatalog
from glowplug.capabilities.catalogs.state import Content
from glowplug.clouds.stores import Missing, Store, StoreUnavailable, open_store
from glowplug.deadline import Deadline
from glowplug.errors import GlowplugError, OutOfTime
from glowplug.events.triggers import Push, Tick
from glowplug.parallel import each
from glowplug.reconcile.context import Context, Mode
from glowplug.reconcile.pushes import is_about
from glowplug.registry.errors import Unreachable
from glowplug.registry.reference import ImageRef

# Lookups mostly wait. With this many at once, a catalog does not queue behind those that get no answer.
_MAX_PARALLEL_LOOKUPS = 64
_SHORTEST_LOOKUP_SECONDS = 2.0
_LONGEST_LOOKUP_SECONDS = 30.0


def look_up_all(ctx: Context, catalogs: Sequence[ObservedCatalog]) -> list[ObservedCatalog]:
    """Returns the catalogs with the answers added."""
    return each(partial(_look_up, ctx), catalogs, _MAX_PARALLEL_LOOKUPS)


def _look_up(ctx: Context, catalog: ObservedCatalog) -> ObservedCatalog:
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
    if push or _is_poll_due(ctx, catalog) or _was_never_resolved(catalog):
        return _resolve(ctx, catalog)
    return catalog


def _lookup_deadline(ctx: Context) -> Deadline:
    """A lookup gets a third of the time that is left, so that the pass can still act on the other answers."""
    seconds = min(ctx.deadline.remaining / 3, _LONGEST_LOOKUP_SECONDS)
    if ctx.mode is Mode.QUICK or seconds < _SHORTEST_LOOKUP_SECONDS:
        # So short a wait proves no outage. If the invocation runs out of time, its work is requeued.
        return ctx.deadline
    return Deadline(seconds)


def _check_content(ctx: Context, catalog: ObservedCatalog) -> ObservedCatalog:
    content = catalog.record.value.content
    if not content:
        return catalog
    try:
        store = open_store(content.folder, _lookup_deadline(ctx))
        # One short listing may be a passing fault of the store, so it has to be seen twice.
        if _lists_everything(store, content) or _lists_everything(store, content):
            return catalog
        if _has_all_json(store):
            return replace(catalog, is_content_incomplete=True)
        return replace(catalog, is_content_lost=True)
    except OutOfTime:
        ctx.deadline.check()
        too_slow = StoreUnavailable(f"{layout.store_of(content.folder)} did not answer in time")
        return replace(catalog, store_error=too_slow)
    except GlowplugError as error:
        return replace(catalog, store_error=error)


def _lists_everything(store: Store, content: Content) -> bool:
    stored_objects, stored_bytes = content.stored
    sizes = store.sizes()
    return len(sizes) >= stored_objects and sum(sizes.values()) >= stored_bytes


def _has_all_json(store: Store) -> bool:
    try:
        next(store.read(layout.ALL_JSON), None)
    except Missing:
        return False
    return True


def _latest_push(ctx: Context, catalog: ObservedCatalog) -> Push | None:
    ref = ImageRef.parse(catalog.source.ref)
    pushes = [trigger for trigger in ctx.pending if isinstance(trigger, Push) and is_about(trigger, ref)]
    return max(pushes, key=lambda push: push.received, default=None)


def _is_poll_due(ctx: Context, catalog: ObservedCatalog) -> bool:
    if Tick() not in ctx.pending:
        return False
    state = catalog.record.value
    if catalog.poll_seconds is None or state.failure:
        return True
    return state.is_check_due(catalog.poll_seconds, ctx.clock())


def _was_never_resolved(catalog: ObservedCatalog) -> bool:
    state = catalog.record.value
    if catalog.source != state.source:
        return True
    return not state.wanted and not state.failure


def _resolve(ctx: Context, catalog: ObservedCatalog) -> ObservedCatalog:
    registry = ctx.registry.with_deadline(_lookup_deadline(ctx))
    try:
        image = sources.resolve(replace(ctx, registry=registry), catalog.source)
    except OutOfTime:
        ctx.deadline.check()
        host = ImageRef.parse(catalog.source.ref).host
        return replace(catalog, source_error=Unreachable(f"{host} did not answer in time"))
    except GlowplugError as error:
        return replace(catalog, source_error=error)
    return replace(catalog, resolved_image=image)
