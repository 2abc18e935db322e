"""The slow work: unpacking into the store, and clearing it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Generic

from glowplug.capabilities.catalogs import job, records
from glowplug.capabilities.catalogs.attempt import Attempt, Overtaken
from glowplug.capabilities.catalogs.content import Unpacked, store_of
from glowplug.capabilities.catalogs.records import T
from glowplug.capabilities.catalogs.sources import registry_for
from glowplug.capabilities.catalogs.state import Content, State
from glowplug.capabilities.catalogs.unpacking.limits import BadCatalog
from glowplug.clouds.stores import Store, open_store
from glowplug.cluster.kinds import ObjectRef
from glowplug.errors import GlowplugError, OutOfTime, Unavailable
from glowplug.parallel import each
from glowplug.reconcile.actions import Action
from glowplug.reconcile.context import Context
from glowplug.reconcile.records import Record
from glowplug.registry.reference import ImageRef

_MOST_LEFT = 20
_MOST_NAMED = 3


@dataclass(frozen=True)
class Unpack(Action):
    """Claims `state.wanted`, fills a folder of its own, and switches to it if the claim still stands."""

    record: Record[State] = field(repr=False)
    state: State
    retain: float
    pod: ObjectRef | None = None

    def run(self, ctx: Context) -> None:
        attempt = Attempt.claim(ctx, self.record, self.state)
        try:
            store = self._open(ctx, attempt.folder)
            attempt.has_written = True
            unpacked = self._fill(ctx, store, attempt.pulse)
        except Overtaken:
            raise
        except OutOfTime:
            with suppress(GlowplugError):  # The claim lapses by itself.
                attempt.end(lambda state: state.interrupted(ctx.clock(), may_write=False))
            raise
        except GlowplugError as error:
            attempt.end(partial(_failed, error, ctx.clock()))
            raise
        directory, now = self.state.source.directory, ctx.clock()
        content = Content(attempt.folder, self.state.wanted, directory, unpacked.counts, unpacked.stored, now)
        attempt.end(partial(_switched, content, now + self.retain))

    def _open(self, ctx: Context, folder: str) -> Store:
        """Fails before the first write if a retry would only add to what cannot be cleared."""
        store = open_store(folder, ctx.deadline)
        store.sizes()
        due = (retired.folder for retired in self.state.retired if retired.until <= ctx.clock())
        left = [old for old in due if store_of(old) == self.state.source.store]
        if self.state.failure and len(left) >= _MOST_LEFT:
            open_store(left[-1], ctx.deadline).clear()
        return store

    def _fill(self, ctx: Context, store: Store, pulse: Callable[[], None]) -> Unpacked:
        source, image = self.state.source, self.state.wanted
        if self.pod:
            from glowplug.capabilities.catalogs.unpacking import from_pod

            return from_pod.unpack(ctx.cluster, self.pod, image, job.directory(self.state), store, pulse)
        from glowplug.capabilities.catalogs.unpacking import from_registry

        return from_registry.unpack(
            registry_for(ctx, source), ImageRef.parse(image), source.directory, store, pulse
        )

    def __str__(self) -> str:
        return f"unpack {self.state.wanted} into {self.state.source.store}"


@dataclass(frozen=True)
class Clear(Action, Generic[T]):
    """Deletes retired folders and takes them off the record. One that will not go spares the others."""

    record: Record[T] = field(repr=False)
    folders: tuple[str, ...]

    def run(self, ctx: Context) -> None:
        errors = each(partial(_clear, ctx), self.folders)
        left = {folder: error for folder, error in zip(self.folders, errors, strict=True) if error}
        for action in records.forget(self.record, set(self.folders) - set(left)):
            action.run(ctx)
        if left:
            raise _content_left(left)

    def __str__(self) -> str:
        return f"delete {', '.join(self.folders)}"


def _clear(ctx: Context, folder: str) -> GlowplugError | None:
    try:
        open_store(folder, ctx.deadline).clear()
    except GlowplugError as error:
        return error
    return None


def _content_left(left: dict[str, GlowplugError]) -> GlowplugError:
    folder, cause = next(iter(left.items()))
    more = f" and {len(left) - _MOST_NAMED:,} more" if len(left) > _MOST_NAMED else ""
    kind = Unavailable if any(isinstance(error, Unavailable) for error in left.values()) else GlowplugError
    way_out = f"To give up on that store, run `glowplug catalog forget {store_of(folder)}`."
    return kind(
        f"{cause}; left behind: {', '.join(list(left)[:_MOST_NAMED])}{more}",
        reason="ContentLeft",
        fix=f"{cause.fix} {way_out}".strip(),
    )


def _switched(content: Content, until: float, state: State) -> State:
    return replace(state.serving(content, until).unfailed(), claim=None, checked=content.at)


def _failed(error: GlowplugError, now: float, state: State) -> State:
    state = replace(state.abandoned(until=0.0), checked=now)
    return state.failing(error.reason, str(error), error.fix, now, final=isinstance(error, BadCatalog))
