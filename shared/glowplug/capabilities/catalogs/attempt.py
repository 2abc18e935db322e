"""One attempt at unpacking, and its claim in the catalog's record.

Several invocations may want to unpack the same catalog. The one that saves its claim first does the work. It
renews the claim as it goes, and may switch to its folder only if the claim is still its own at the end.
"""

import secrets
from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from glowplug.capabilities.catalogs import layout
from glowplug.capabilities.catalogs.records import CATALOG
from glowplug.capabilities.catalogs.state import CLAIM_SECONDS, Claim, State, digest_of
from glowplug.clouds.stores import open_store
from glowplug.cluster.errors import Conflict
from glowplug.cluster.kinds import CONFIG_MAP, ObjectRef
from glowplug.cluster.retry import retry_on_conflict
from glowplug.deadline import Deadline
from glowplug.errors import GlowplugError, OutOfTime, Unavailable
from glowplug.reconcile.context import Context
from glowplug.reconcile.records import Record, Save

_RENEW_SECONDS = 10.0
# The result is worth recording even when the invocation's time is up, so that gets this much longer.
_FINISH_SECONDS = 3.0

StateChange = Callable[[State], State]


class ClaimLost(Conflict):
    """Another attempt has the claim now, or the catalog has been removed."""


class Attempt:
    def __init__(self, ctx: Context, record_name: str, folder: str) -> None:
        self.folder = folder
        self.may_have_written = False
        self._ctx = ctx
        self._record_name = record_name
        self._renewed_at = ctx.clock()

    @staticmethod
    def start(ctx: Context, record: Record[State], state: State) -> "Attempt":
        """The claim names the folder before anything is written there, so no leftover goes unrecorded."""
        folder = layout.folder(
            store=state.source.store,
            name=state.name,
            digest=digest_of(state.wanted),
            attempt_id=secrets.token_hex(4),
        )
        attempt = Attempt(ctx, record.name, folder)
        try:
            Save(record, attempt._with_fresh_claim(state)).run(ctx)
        except Conflict:
            # A write whose response was lost is sent again, and then conflicts with itself.
            current = attempt._read_record(ctx)
            if not attempt._has_claim(current.value):
                raise
        return attempt

    def heartbeat(self) -> None:
        """Call this often. It renews the claim, and raises if the claim is lost or the time is up."""
        self._ctx.deadline.check()
        now = self._ctx.clock()
        if now - self._renewed_at <= _RENEW_SECONDS:
            return
        self._renewed_at = now
        with suppress(Unavailable):  # The claim outlasts several failed renewals.
            self._update_record(self._ctx, self._with_fresh_claim)

    def finish(self, change: StateChange) -> None:
        """Applies `change`, which must give up the claim. Raises ClaimLost if the claim is another's."""

        def finished(state: State) -> State:
            if not self.may_have_written:
                # Without the claim, `change` does not retire the folder. An empty one needs no deleting.
                state = replace(state, claim=None)
            return change(state)

        deadline = Deadline(max(self._ctx.deadline.remaining, _FINISH_SECONDS))
        cluster = replace(self._ctx.cluster, deadline=deadline)
        self._update_record(replace(self._ctx, cluster=cluster), finished)

    def _update_record(self, ctx: Context, change: StateChange) -> None:
        last_sent: State | None = None

        def update_if_claimed() -> bool:
            nonlocal last_sent
            record = self._read_record(ctx)
            if record.value == last_sent:
                return True  # Our write succeeded, and only its response was lost.
            if not self._has_claim(record.value):
                self._delete_folder_if_unrecorded(ctx, record.value)
                return False
            last_sent = change(record.value)
            Save(record, last_sent).run(ctx)
            return True

        subject = str(ObjectRef(CONFIG_MAP, ctx.namespace, self._record_name))
        # ClaimLost is a Conflict too, so it is raised out here, where it is not retried.
        if not retry_on_conflict(update_if_claimed, subject, ctx.deadline):
            raise ClaimLost(f"{subject} has changed")

    def _delete_folder_if_unrecorded(self, ctx: Context, state: State) -> None:
        """Nobody else would ever delete a folder that the record does not name."""
        is_served = state.content and state.content.folder == self.folder
        is_retired = any(retired.folder == self.folder for retired in state.retired)
        if is_served or is_retired:
            return
        with suppress(GlowplugError, OutOfTime):
            open_store(self.folder, ctx.deadline).clear()

    def _read_record(self, ctx: Context) -> Record[State]:
        """Asks the API server, because the informer's copy may be too old to show a lost claim."""
        body = ctx.cluster.get(CONFIG_MAP, ctx.namespace, self._record_name)
        if body is None:
            return CATALOG.empty(ctx.namespace, self._record_name)
        ctx.informers.record_write(CONFIG_MAP, body)
        return CATALOG.decode_or_empty(body)

    def _with_fresh_claim(self, state: State) -> State:
        claim = Claim(self.folder, until=self._ctx.clock() + CLAIM_SECONDS)
        return replace(state, claim=claim)

    def _has_claim(self, state: State) -> bool:
        return state.claim is not None and state.claim.folder == self.folder
