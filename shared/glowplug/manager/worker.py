"""One capability's part of an invocation: runs the loop for as long as the function may, and requeues."""

import time
from collections.abc import Callable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from glowplug.deadline import Deadline
from glowplug.errors import OutOfTime, Unavailable
from glowplug.events.triggers import Requeue, Tick, Trigger
from glowplug.manager.active_config import ActiveConfig
from glowplug.manager.connection import Connection
from glowplug.manager.lease import RENEW_SECONDS, Lease
from glowplug.manager.limits import WITHOUT_WAITING, Limits
from glowplug.manager.loop import reconcile
from glowplug.manager.passes import PassResult, Request
from glowplug.manager.routing import Work, merge
from glowplug.reconcile.context import Context, Mode
from glowplug.reconcile.metrics import Sample, emit
from glowplug.reconcile.outcome import Outcome

TICK = "tick"

# Kept back from the function's time, for releasing the lease and requeueing.
CLOSING_SECONDS = 5.0

# Work that has made no progress for this long is left to the schedule.
_LONGEST_IDLE_SECONDS = 900.0


class Invocation(Struct, frozen=True):
    connection: Connection

    publish: Callable[[Requeue], None] | None
    """Puts work on the queue. None if there is no queue."""

    function: str
    event_id: str
    deadline: Deadline

    is_requeued: bool
    """Whether it came through the queue, and not from a sender or the schedule."""


class Worker:
    def __init__(self, invocation: Invocation, config: ActiveConfig, work: Work) -> None:
        self._invocation = invocation
        self._config = config
        self._work = work
        self._lease = Lease(work.capability, work.lease)
        self._last_progress = time.monotonic() - work.idle
        self._unfinished: Sequence[Trigger] = work.triggers
        self._gauges: Sequence[Sample] = ()
        self._latest: PassResult | None = None
        self._achieved_something = False

    @property
    def outcomes(self) -> Sequence[Outcome]:
        """There are none if the work was left to another invocation, which holds the lease."""
        return self._latest.summary if self._latest else ()

    @property
    def succeeded(self) -> bool:
        """Whether the capability got some work done, and can go on. Single objects may still have failed."""
        error = self._latest.error if self._latest else None
        if error and error.state == "failed":
            return False
        return self._achieved_something

    def run(self) -> None:
        with self._invocation.connection.open(self._invocation.deadline) as ctx:
            if self._invocation.function == TICK:
                self._run_as_tick(ctx)
            elif self._invocation.publish:
                self._run_as_webhook(ctx, self._invocation.publish)
            else:
                self._run_without_queue(ctx)
        for sample in self._gauges:
            emit(sample)

    def _run_as_webhook(self, ctx: Context, publish: Callable[[Requeue], None]) -> None:
        """The sender is waiting for an answer, so there is one pass, and `tick` does the rest."""
        result = next(reconcile(ctx, self._request(Mode.QUICK), Limits()))
        self._note(result)
        if not result.is_finished:
            work = self._work
            publish(Requeue(work.capability, tuple(result.triggers), work.idle, work.lease))

    def _run_without_queue(self, ctx: Context) -> None:
        """Whatever needs waiting for is left to the next scheduled tick."""
        for result in reconcile(ctx, self._request(Mode.FULL), WITHOUT_WAITING):
            self._note(result)

    def _run_as_tick(self, ctx: Context) -> None:
        try:
            must_close = self._reconcile_under_lease(ctx)
        except OutOfTime:
            must_close = True
        except Unavailable:
            can_requeue = self._lease.was_held and self._invocation.publish is not None
            if not can_requeue:
                raise  # The message is delivered again.
            must_close = True
        if must_close:
            self._release_and_requeue()

    def _reconcile_under_lease(self, ctx: Context) -> bool:
        """Returns whether there is a lease to release or work to requeue."""
        request = self._request(Mode.FULL)
        # A scheduled tick makes its first pass without the lease, however busy the holder is.
        if self._invocation.is_requeued:
            if not self._lease.acquire(ctx, request.triggers):
                return False
            triggers = merge([*request.triggers, *self._lease.take_triggers()])
            request = replace(request, triggers=triggers, config=None)
            self._unfinished = triggers

        limits = Limits(longest_sleep=RENEW_SECONDS)
        for result in reconcile(ctx, request, limits, inbox=self._take_triggers):
            self._note(result)
            if result.is_finished and not self._lease.is_abandoned(ctx):
                return self._lease.was_held
            if self._idle_seconds >= _LONGEST_IDLE_SECONDS:
                break
            if not self._lease.acquire(ctx, result.triggers):
                return False
        return True

    def _take_triggers(self) -> list[Trigger]:
        triggers = self._lease.take_triggers()
        # The time may run out before a pass has handled them.
        self._unfinished = merge([*self._unfinished, *triggers])
        return triggers

    def _release_and_requeue(self) -> None:
        publish = self._invocation.publish
        idle = self._idle_seconds
        has_stalled = idle >= _LONGEST_IDLE_SECONDS
        unfinished = () if has_stalled else self._unfinished
        try:
            with self._invocation.connection.open(Deadline(CLOSING_SECONDS)) as ctx:
                self._lease.release(ctx)
        except (Unavailable, OutOfTime):
            if not publish or has_stalled:
                raise
            # The lease travels with the work. Otherwise the next invocation would find it held, queue its
            # triggers for us, and stop.
            triggers = merge([*unfinished, *self._lease.take_triggers()]) or (Tick(),)
            publish(Requeue(self._work.capability, triggers, idle, self._lease.holder))
            return

        late_triggers = self._lease.take_triggers()
        if late_triggers:
            idle = 0.0
        triggers = merge([*unfinished, *late_triggers])
        if publish and triggers:
            publish(Requeue(self._work.capability, triggers, idle))

    def _request(self, mode: Mode) -> Request:
        return Request(
            self._work.capability,
            mode,
            self._work.triggers,
            config=self._config,
            event_id=self._invocation.event_id,
        )

    def _note(self, result: PassResult) -> None:
        # Every invocation's first pass might repeat the same change, so that does not count as progress.
        is_first_pass = self._latest is None
        if result.made_progress and not is_first_pass:
            self._last_progress = time.monotonic()
        if result.achieved_something:
            self._achieved_something = True
        if not result.ran_out_of_time:
            self._gauges = result.plan.samples
        self._unfinished = () if result.is_finished else result.triggers
        self._latest = result

    @property
    def _idle_seconds(self) -> float:
        return time.monotonic() - self._last_progress
