"""One chain of hand-overs for each capability.

The lease only saves work, and nothing depends on it for safety: two holders would make the same plan.
"""

import random
import uuid
from collections.abc import Callable, Sequence
from dataclasses import replace

from glowplug.cluster.errors import Conflict
from glowplug.errors import Unavailable
from glowplug.events.triggers import Change, Push, Tick, Trigger
from glowplug.manager import records
from glowplug.manager.records import CHAIN, Lease
from glowplug.manager.routing import merge
from glowplug.reconcile.context import Context

RENEW_SECONDS = 10.0

_LEASE_SECONDS = 30.0
_ATTEMPTS = 20
_PAUSE_SECONDS = 0.01  # Times the attempt's number, at most.


class Chain:
    def __init__(self, capability: str, holder: str = "") -> None:
        self.holder = holder or uuid.uuid4().hex
        self.was_held = False
        self._capability = capability
        self._taken: list[Trigger] = []  # A write that seems to have failed may have emptied the inbox.

    def hold(self, ctx: Context, triggers: Sequence[Trigger]) -> list[Trigger] | None:
        """Takes or keeps the lease, and returns the hints that others have left.

        If another invocation has it, this leaves `hints` for that one and returns None.
        """
        now = ctx.clock()

        def change(lease: Lease) -> Lease:
            if lease.holder != self.holder and lease.until > now:
                return _with(lease, merge([*_inbox(lease), *triggers]))
            if lease.until - now > _LEASE_SECONDS - RENEW_SECONDS and not _inbox(lease):
                return lease
            # A holder that died took its hints with it.
            self._taken += [*_inbox(lease), *([] if lease.holder in ("", self.holder) else [Tick()])]
            return Lease(self.holder, now + _LEASE_SECONDS)

        if self._update(ctx, change).holder != self.holder:
            return None
        self.was_held = True
        return self.taken()

    def release(self, ctx: Context) -> list[Trigger]:
        """Gives the lease up, and returns the hints that were left at the last moment."""

        def change(lease: Lease) -> Lease:
            if lease.holder != self.holder:
                return lease
            self._taken += _inbox(lease)
            return Lease()

        self._update(ctx, change)
        return self.taken()

    def taken(self) -> list[Trigger]:
        """The hints that have come out of the inbox and have not been returned yet."""
        taken, self._taken = self._taken, []
        return taken

    def _update(self, ctx: Context, change: Callable[[Lease], Lease]) -> Lease:
        """Returns the lease as it is after the change."""
        record = records.read(ctx, CHAIN, self._capability)
        if record.value.holder not in ("", self.holder):
            record = records.reread(ctx, record)  # Hints that are there already cause no write to check it.
        for attempt in range(_ATTEMPTS):
            lease = change(record.value)
            try:
                records.write(ctx, record, lease)
            except Conflict:
                ctx.deadline.sleep(random.uniform(0, _PAUSE_SECONDS * attempt))
                record = records.reread(ctx, record)
            else:
                return lease
        raise Unavailable(f"{record.target} keeps changing", reason="Contended")


def is_abandoned(ctx: Context, capability: str) -> bool:
    """Whether a holder has died. Its lease, and the hints left for it, stay until another takes them."""
    lease = records.read(ctx, CHAIN, capability).value
    return bool(lease.holder) and lease.until <= ctx.clock()


def _inbox(lease: Lease) -> list[Trigger]:
    return [*([Tick()] if lease.tick else []), *lease.pushes, *lease.changes]


def _with(lease: Lease, triggers: Sequence[Trigger]) -> Lease:
    return replace(
        lease,
        tick=Tick() in triggers,
        pushes=tuple(trigger for trigger in triggers if isinstance(trigger, Push)),
        changes=tuple(trigger for trigger in triggers if isinstance(trigger, Change)),
    )
