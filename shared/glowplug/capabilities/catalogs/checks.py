"""What `doctor` tries: the store, and each catalog's registry."""

import secrets
from collections.abc import Iterator

from glowplug.capabilities.catalogs import content as layout
from glowplug.capabilities.catalogs import sources
from glowplug.capabilities.catalogs.settings import CatalogSettings
from glowplug.capabilities.catalogs.snapshot import subject
from glowplug.capabilities.catalogs.sources import Wish
from glowplug.clouds.stores import open_store
from glowplug.errors import GlowplugError
from glowplug.parallel import each
from glowplug.reconcile.context import Context
from glowplug.reconcile.outcome import Outcome, done, from_error


def checks(ctx: Context, settings: CatalogSettings) -> Iterator[Outcome]:
    if settings.store:
        yield _store(ctx, settings.store)
    try:
        catalogs = sources.read_catalogs(ctx) if settings.objects else []
    except GlowplugError as error:
        catalogs = []
        yield from_error("Catalog objects", error)
    yield from each(lambda wish: _source(ctx, wish), sources.wishes(settings, catalogs))


def _store(ctx: Context, url: str) -> Outcome:
    try:
        store = open_store(f"{layout.prefix(url)}.probe-{secrets.token_hex(4)}", ctx.deadline)
        store.write("probe", [b"glowplug doctor\n"])
        try:
            b"".join(store.read("probe"))
        finally:
            store.clear()
    except GlowplugError as error:
        return from_error(url, error)
    return done(url, "StoreWorks", "it can be written, read, listed and cleared from here")


def _source(ctx: Context, wish: Wish) -> Outcome:
    try:
        if wish.fault:
            raise wish.fault
        if not wish.source.by_job:
            return done(subject(wish.name), "ImageResolves", sources.resolve(ctx, wish.source))
    except GlowplugError as error:
        return from_error(subject(wish.name), error)
    return done(subject(wish.name), "NotChecked", "only nodes pull its image")
