"""Lets one invocation at a time continue a capability's work. The others queue their triggers for it.

The lease only avoids duplicate effort. Nothing depends on it for safety: two holders would make the same
plan, and the API server would let one of them apply it.
"""

import uuid
from collections.abc import Sequence

from msgspec.structs import replace

from glowplug.events.triggers import Change, Push, Tick, Trigger
from glowplug.manager import records
from glowplug.manager.records import LEASE, LeaseState
from glowplug.manager.routing import merge
from glowplug.reconcile.context import Context
from glowplug.reconcile.records import Record
from glowplug.reconcile.times import age

RENEW_SECONDS = 10.0

_DURATION_SECONDS = 30.0


class Lease:
    def __init__(self, capability: str, holder: str = "") -> None:
        """With `holder`, this takes the place of an earlier invocation that could not release the lease."""
        self.holder = holder or uuid.uuid4().hex
        self.was_held = False
        self._capability = capability
        # A write can succeed although its answer is lost. So triggers are copied here before the write that
        # removes them from the record.
        self._received: list[Trigger] = []

    def acquire(self, ctx: Context, triggers: Sequence[Trigger]) -> bool:
        """Takes or renews the lease. If another invocation holds it, queues `triggers` for that one."""
        now = ctx.clock()

        def change(state: LeaseState) -> LeaseState:
            queued = _queued_triggers(state)
            if self._is_held_by_another(state) and not _has_expired(state, now):
                return _with_triggers(state, merge([*queued, *triggers]))

            was_just_renewed = _seconds_since_renewal(state, now) < RENEW_SECONDS
            if state.holder == self.holder and was_just_renewed and not queued:
                return state

            self._received += queued
            if self._is_held_by_another(state):
                # That holder died. Its triggers were only in memory, so check everything again.
                self._received.append(Tick())
            return LeaseState(self.holder, now + _DURATION_SECONDS)

        record = self._read(ctx)
        if record.is_damaged:
            self._received.append(Tick())  # It may have held triggers.
        state = records.update(ctx, record, change)
        is_held = state.holder == self.holder
        if is_held:
            self.was_held = True
        return is_held

    def release(self, ctx: Context) -> None:
        def change(state: LeaseState) -> LeaseState:
            if state.holder != self.holder:
                return state
            self._received += _queued_triggers(state)
            return LeaseState()

        records.update(ctx, self._read(ctx), change)

    def take_triggers(self) -> list[Trigger]:
        """The triggers that other invocations have queued, as of the last `acquire` or `release`."""
        triggers = self._received
        self._received = []
        return triggers

    def is_abandoned(self, ctx: Context) -> bool:
        """Whether its holder has died. The triggers that were queued for it still need someone."""
        record = records.read(ctx, LEASE, self._capability)
        if record.is_damaged:
            return True
        return self._is_held_by_another(record.value) and _has_expired(record.value, ctx.clock())

    def _read(self, ctx: Context) -> Record[LeaseState]:
        record = records.read(ctx, LEASE, self._capability)
        if self._is_held_by_another(record.value):
            # If our triggers seem to be queued already we write nothing, so no conflict would reveal that
            # the informer's copy is stale.
            return records.reread(ctx, record)
        return record

    def _is_held_by_another(self, state: LeaseState) -> bool:
        return state.holder not in ("", self.holder)


def _has_expired(state: LeaseState, now: float) -> bool:
    return _seconds_since_renewal(state, now) >= _DURATION_SECONDS


def _seconds_since_renewal(state: LeaseState, now: float) -> float:
    return age(state.until - _DURATION_SECONDS, now)


def _queued_triggers(state: LeaseState) -> list[Trigger]:
    triggers: list[Trigger] = [Tick()] if state.tick else []
    return [*triggers, *state.pushes, *state.changes]


def _with_triggers(state: LeaseState, triggers: Sequence[Trigger]) -> LeaseState:
    return replace(
        state,
        tick=Tick() in triggers,
        pushes=tuple(trigger for trigger in triggers if isinstance(trigger, Push)),
        changes=tuple(trigger for trigger in triggers if isinstance(trigger, Change)),
    )
