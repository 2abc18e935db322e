"""The slow actions: unpacking an image into the store, and deleting old folders from it."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Generic

from msgspec.structs import replace

from glowplug.capabilities.catalogs import job, layout, records
from glowplug.capabilities.catalogs.attempt import Attempt, ClaimLost
from glowplug.capabilities.catalogs.layout import Unpacked
from glowplug.capabilities.catalogs.records import HasRetired
from glowplug.capabilities.catalogs.sources import registry_for
from glowplug.capabilities.catalogs.state import DELETE_AT_ONCE, Content, State
from glowplug.capabilities.catalogs.unpacking.limits import BadCatalog
from glowplug.clouds.stores import Store, open_store
from glowplug.cluster.kinds import ObjectRef
from glowplug.errors import GlowplugError, OutOfTime, Unavailable
from glowplug.parallel import each
from glowplug.reconcile.actions import Action
from glowplug.reconcile.context import Context
from glowplug.reconcile.records import Record
from glowplug.registry.reference import ImageRef

_MAX_UNDELETED_FOLDERS = 20
_MAX_FOLDERS_IN_MESSAGE = 3


class Unpack(Action, frozen=True):
    """Claims the catalog, unpacks `state.wanted` into a new folder, and then switches readers to it."""

    record: Record[State]
    state: State

    retain: float
    """For how many seconds the content that is replaced stays in the store."""

    pod: ObjectRef | None = None
    """A pod that runs the image. Without one, the files come from the registry."""

    def run(self, ctx: Context) -> None:
        attempt = Attempt.start(ctx, self.record, self.state)
        try:
            store = open_store(attempt.folder, ctx.deadline)
            self._check_can_clean_up(ctx, store)
            attempt.may_have_written = True
            unpacked = self._unpack(ctx, store, attempt.heartbeat)
        except ClaimLost:
            raise
        except OutOfTime:
            with suppress(GlowplugError):  # If this fails, the claim expires by itself.
                attempt.finish(lambda state: state.after_interruption(ctx.clock(), may_still_write=False))
            raise
        except GlowplugError as error:
            attempt.finish(partial(_after_failure, error=error, now=ctx.clock()))
            raise

        content = Content(
            folder=attempt.folder,
            image=self.state.wanted,
            directory=self.state.source.directory,
            counts=unpacked.counts,
            stored=(unpacked.stored_objects, unpacked.stored_bytes),
            at=ctx.clock(),
        )
        attempt.finish(partial(_after_success, content=content, retain=self.retain))

    def __str__(self) -> str:
        return f"unpack {self.state.wanted} into {self.state.source.store}"

    def _check_can_clean_up(self, ctx: Context, store: Store) -> None:
        """Raises before the first write if this try would only add to folders that cannot be deleted."""
        store.sizes()  # Deleting a folder starts with listing it.
        if not self.state.failure:
            return

        overdue = []
        for retired in self.state.retired:
            is_in_this_store = layout.store_of(retired.folder) == self.state.source.store
            if is_in_this_store and retired.until <= ctx.clock():
                overdue.append(retired.folder)
        if len(overdue) >= _MAX_UNDELETED_FOLDERS:
            open_store(overdue[-1], ctx.deadline).clear()

    def _unpack(self, ctx: Context, store: Store, heartbeat: Callable[[], None]) -> Unpacked:
        # The parsers and decompressors are imported here, because most invocations unpack nothing.
        source = self.state.source
        image = self.state.wanted
        if self.pod:
            from glowplug.capabilities.catalogs.unpacking import from_pod

            return from_pod.unpack(ctx.cluster, self.pod, image, job.directory(source), store, heartbeat)

        from glowplug.capabilities.catalogs.unpacking import from_registry

        registry = registry_for(ctx, source)
        return from_registry.unpack(registry, ImageRef.parse(image), source.directory, store, heartbeat)


def _after_success(state: State, content: Content, retain: float) -> State:
    state = state.with_content(content, keep_until=content.at + retain).without_failure()
    return replace(state, claim=None, checked=content.at)


def _after_failure(state: State, error: GlowplugError, now: float) -> State:
    state = state.without_claim(keep_until=DELETE_AT_ONCE)
    state = state.with_failure(error, now, final=isinstance(error, BadCatalog))
    return replace(state, checked=now)


class Clear(Action, Generic[HasRetired], frozen=True):
    """Deletes retired folders and takes them off the record. A folder that stays does not stop the others."""

    record: Record[HasRetired]
    folders: tuple[str, ...]

    def run(self, ctx: Context) -> None:
        results = each(partial(_delete_folder, ctx), self.folders)
        deleted = set()
        errors = {}
        for folder, error in zip(self.folders, results, strict=True):
            if error:
                errors[folder] = error
            else:
                deleted.add(folder)

        for action in records.forget_folders(self.record, deleted):
            action.run(ctx)
        if errors:
            raise _content_left(errors)

    def __str__(self) -> str:
        return f"delete {', '.join(self.folders)}"


def _delete_folder(ctx: Context, folder: str) -> GlowplugError | None:
    try:
        open_store(folder, ctx.deadline).clear()
    except GlowplugError as error:
        return error
    return None


def _content_left(errors: dict[str, GlowplugError]) -> GlowplugError:
    """One error for all the folders that could not be deleted. It gives the cause of the first."""
    folders = list(errors)
    cause = errors[folders[0]]
    named = ", ".join(folders[:_MAX_FOLDERS_IN_MESSAGE])
    unnamed_count = len(folders) - _MAX_FOLDERS_IN_MESSAGE
    if unnamed_count > 0:
        named += f" and {unnamed_count:,} more"

    may_pass = any(isinstance(error, Unavailable) for error in errors.values())
    error_type = Unavailable if may_pass else GlowplugError
    store = layout.store_of(folders[0])
    return error_type(
        f"{cause}; left behind: {named}",
        reason="ContentLeft",
        fix=f"{cause.fix} To give up on that store, run `glowplug catalog forget {store}`.".strip(),
    )
