"""One try at unpacking, and its claim in the catalog's record."""

import secrets
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from glowplug.capabilities.catalogs import content as layout
from glowplug.capabilities.catalogs.records import CATALOG
from glowplug.capabilities.catalogs.state import Claim, State, digest_of
from glowplug.clouds.stores import open_store
from glowplug.cluster.errors import Conflict
from glowplug.cluster.kinds import CONFIG_MAP
from glowplug.deadline import Deadline
from glowplug.errors import GlowplugError, OutOfTime, Unavailable
from glowplug.reconcile.context import Context
from glowplug.reconcile.records import Record, Save

LEASE_SECONDS = 60.0

_RENEW_SECONDS = 10.0
_CLOSING_SECONDS = 3.0  # The result is worth recording even when the invocation's time is up.
_TRIES = 8


class Overtaken(Conflict):
    """The claim has gone to another attempt, or the catalog has gone."""


class Attempt:
    def __init__(self, ctx: Context, name: str, folder: str) -> None:
        self.folder = folder
        self.has_written = False  # Until it may have, its folder needs no clearing.
        self._ctx, self._name = ctx, name
        self._renewed = ctx.clock()

    @staticmethod
    def claim(ctx: Context, record: Record[State], state: State) -> "Attempt":
        """The record names the folder before it holds a byte, so whatever is left there can be found."""
        folder = layout.folder(state.source.store, state.name, digest_of(state.wanted), secrets.token_hex(4))
        attempt = Attempt(ctx, record.name, folder)
        try:
            Save(record, attempt._claimed(state)).run(ctx)
        except Conflict:
            if not attempt._holds(attempt._read(ctx).value):  # Or else only the reply to our write was lost.
                raise
        return attempt

    def pulse(self) -> None:
        """Called often. Raises when the time is up or the claim is lost."""
        self._ctx.deadline.check()
        if self._ctx.clock() - self._renewed > _RENEW_SECONDS:
            self._renewed = self._ctx.clock()
            with suppress(Unavailable):  # The lease outlasts several of these.
                self._change(self._ctx, self._claimed)

    def end(self, change: Callable[[State], State]) -> None:
        """Applies `change`, which gives up the claim, if the claim is still ours."""

        def ended(state: State) -> State:
            return change(state if self.has_written else replace(state, claim=None))

        deadline = Deadline(max(self._ctx.deadline.remaining, _CLOSING_SECONDS))
        self._change(replace(self._ctx, cluster=replace(self._ctx.cluster, deadline=deadline)), ended)

    def _change(self, ctx: Context, change: Callable[[State], State]) -> None:
        written = None
        for _ in range(_TRIES):
            record = self._read(ctx)
            if record.value == written:  # Only the reply was lost.
                return None
            if not self._holds(record.value):
                self._tidy(ctx, record.value)
                raise Overtaken(f"{record.target} has changed")
            with suppress(Conflict):
                return Save(record, written := change(record.value)).run(ctx)
        raise Unavailable(f"{record.target} keeps changing", reason="Contended")

    def _tidy(self, ctx: Context, state: State) -> None:
        """A folder that the record no longer names would never be cleared by anyone else."""
        named = (state.content, *state.retired)
        if not any(each and each.folder == self.folder for each in named):
            with suppress(GlowplugError, OutOfTime):
                open_store(self.folder, ctx.deadline).clear()

    def _read(self, ctx: Context) -> Record[State]:
        body = ctx.cluster.get(CONFIG_MAP, ctx.namespace, self._name)
        if body is None:
            return CATALOG.empty(ctx.namespace, self._name)
        ctx.informers.record_write(CONFIG_MAP, body)
        return CATALOG.decode(body)

    def _claimed(self, state: State) -> State:
        return replace(state, claim=Claim(self.folder, self._ctx.clock() + LEASE_SECONDS))

    def _holds(self, state: State) -> bool:
        return state.claim is not None and state.claim.folder == self.folder
