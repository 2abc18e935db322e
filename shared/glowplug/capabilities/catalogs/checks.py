"""What `glowplug doctor` tries: the store, and the registry of each catalog."""

import secrets
from collections.abc import Iterator
from functools import partial

from glowplug.capabilities.catalogs import layout, sources
from glowplug.capabilities.catalogs.objects.reading import enabled_types, read_objects
from glowplug.capabilities.catalogs.settings import CatalogSettings
from glowplug.capabilities.catalogs.snapshot import subject_for
from glowplug.capabilities.catalogs.sources import DesiredCatalog
from glowplug.clouds.stores import open_store
from glowplug.errors import GlowplugError
from glowplug.parallel import each
from glowplug.reconcile.context import Context
from glowplug.reconcile.outcome import Outcome, done, from_error


def checks(ctx: Context, settings: CatalogSettings) -> Iterator[Outcome]:
    if settings.store:
        yield _check_store(ctx, settings.store)

    objects = []
    for object_type in enabled_types(settings):
        try:
            objects += read_objects(ctx, object_type)
        except GlowplugError as error:
            yield from_error(f"{object_type.KIND.name} objects", error)
    yield from each(partial(_check_source, ctx), sources.desired_catalogs(settings, objects))


def _check_store(ctx: Context, url: str) -> Outcome:
    probe_folder = f"{layout.prefix(url)}.probe-{secrets.token_hex(4)}"
    try:
        store = open_store(probe_folder, ctx.deadline)
        store.write("probe", [b"glowplug doctor\n"])
        try:
            list(store.read("probe"))
        finally:
            store.clear()
    except GlowplugError as error:
        return from_error(url, error)
    return done(url, "StoreWorks", "it can be written, read, listed and cleared from here")


def _check_source(ctx: Context, desired: DesiredCatalog) -> Outcome:
    subject = subject_for(desired.name)
    if desired.error:
        return from_error(subject, desired.error)
    if desired.source.by_job:
        return done(subject, "NotChecked", "only nodes pull its image")
    try:
        image = sources.resolve(ctx, desired.source)
    except GlowplugError as error:
        return from_error(subject, error)
    return done(subject, "ImageResolves", image)
