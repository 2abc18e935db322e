"""One invocation: route its hints, work for as long as the caller can wait, and hand over the rest."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from weakref import WeakSet

from glowplug.deadline import Deadline
from glowplug.errors import GlowplugError, OutOfTime, Unavailable
from glowplug.events.triggers import Change, Push, Requeue, Tick, Trigger
from glowplug.logs import log
from glowplug.manager import heartbeat
from glowplug.manager.active_config import ActiveConfig
from glowplug.manager.connection import Connection
from glowplug.manager.interests import may_matter
from glowplug.manager.lease import RENEW_SECONDS, Chain, is_abandoned
from glowplug.manager.loop import AT_ONCE, Run
from glowplug.manager.opening import take_orders
from glowplug.manager.routing import merge, route
from glowplug.parallel import each
from glowplug.reconcile.context import Mode
from glowplug.reconcile.outcome import Outcome

TICK_SUCCEEDED = "tick succeeded"  # The clouds' alarms look for this log line.

_WEBHOOK_SECONDS = 0.6
_FIRST_WEBHOOK_SECONDS = 3.0  # An instance's first event also imports, connects and logs in.
_CLOSING_SECONDS = 5.0  # For giving up the lease and handing over, once the time is up.
_MOST_IDLE_SECONDS = 900.0


@dataclass(frozen=True)
class _Call:
    function: str
    event_id: str
    deadline: Deadline
    resumed: bool  # It came through the queue, and not from a sender or the schedule.


class Dispatcher:
    """Threads may share it. With no `publish`, what an invocation leaves undone waits for the next tick."""

    def __init__(
        self, connection: Connection, publish: Callable[[Requeue], None] | None, tick_seconds: float = 150
    ) -> None:
        self._ports = connection
        self._publish = publish
        self._tick_seconds = tick_seconds
        self._webhook_seconds = _FIRST_WEBHOOK_SECONDS
        self._deadlines: WeakSet[Deadline] = WeakSet()
        self._stopped = False

    def handle(
        self,
        function: str,
        triggers: Iterable[Trigger | Requeue],
        event_id: str = "",
        seconds: float | None = None,
    ) -> list[Outcome]:
        """Raises Unavailable if the event was neither acted on, recorded nor queued."""
        given = list(triggers)
        resumes = [trigger for trigger in given if isinstance(trigger, Requeue)]
        own = [trigger for trigger in given if not isinstance(trigger, Requeue)]
        unrouted = self._sifted(
            [*own, *(trigger for r in resumes if not r.capability for trigger in r.triggers)]
        )
        if not unrouted and not resumes:
            return []
        call = _Call(function, event_id, self._deadline(function, seconds), resumed=not own)
        try:
            return self._work(call, unrouted, resumes)
        except (GlowplugError, OutOfTime) as error:
            if self._publish and function != "tick" and not resumes:
                self._hand_over(Requeue("", unrouted))
                return []
            if isinstance(error, OutOfTime):
                raise Unavailable("the time ran out before the work could start") from None
            raise Unavailable(str(error), reason=error.reason, fix=error.fix) from None

    def stop(self) -> None:
        """Makes every invocation hand over and return, now and from now on."""
        self._stopped = True
        for deadline in list(self._deadlines):
            deadline.expire()

    def _sifted(self, triggers: Sequence[Trigger]) -> tuple[Trigger, ...]:
        namespace, now = self._ports.namespace, self._ports.clock()
        kept = (
            trigger
            for trigger in triggers
            if not isinstance(trigger, Change) or may_matter(trigger, namespace)
        )
        return merge(replace(h, received=h.received or now) if isinstance(h, Push) else h for h in kept)

    def _deadline(self, function: str, most: float | None) -> Deadline:
        seconds = self._tick_seconds
        if function != "tick" and self._publish:
            seconds, self._webhook_seconds = self._webhook_seconds, _WEBHOOK_SECONDS
        if most is not None:
            seconds = min(seconds, max(most / 2, most - 2 * _CLOSING_SECONDS))
        deadline = Deadline(0 if self._stopped else seconds)
        self._deadlines.add(deadline)
        return deadline

    def _work(self, call: _Call, triggers: Sequence[Trigger], resumes: Sequence[Requeue]) -> list[Outcome]:
        with self._ports.open(call.deadline) as ctx:
            orders = take_orders(self._ports, ctx, call.event_id)
            is_schedule = call.function == "tick" and not call.resumed
            if is_schedule:
                heartbeat.beat(ctx, call.function)
            runs = each(
                lambda work: self._run(call, orders, work), route(orders, ctx.namespace, triggers, resumes)
            )
            if call.function != "tick":
                heartbeat.beat(ctx, call.function)
        outcomes = [*filter(None, [orders.fault]), *(outcome for run in runs for outcome in run.outcomes)]
        if is_schedule and Tick() in triggers and orders.configuration and not any(map(_is_blind, runs)):
            log("INFO", TICK_SUCCEEDED, event_id=call.event_id)
        return outcomes

    def _run(self, call: _Call, orders: ActiveConfig, work: Requeue) -> Run:
        with self._ports.open(call.deadline) as ctx:
            is_brief = call.function != "tick" and self._publish is not None
            run = Run(
                self._ports,
                replace(ctx, mode=Mode.QUICK if is_brief else Mode.FULL),
                work.capability,
                work.triggers,
                call.event_id,
            )
            if not call.resumed:
                run.once(orders)  # Whatever a chain is busy with, an event gets one look of its own.
            if call.function == "tick" and (call.resumed or run.delay() is not None):
                self._carry(run, work, call.resumed)
            elif call.function == "tick" and is_abandoned(ctx, run.name):
                self._carry(run, work, resumed=True)
            elif is_brief and run.delay() is not None:
                self._hand_over(work)
            elif not is_brief:
                while call.deadline.remaining and (delay := run.delay(AT_ONCE, 0)) is not None:
                    run.wait(delay)
                    run.once()
            run.finish()
        return run

    def _carry(self, run: Run, work: Requeue, resumed: bool) -> None:
        """Carries the capability's chain until its work is done or the time is up, or merges into it."""
        chain, started = Chain(run.name, work.lease), time.monotonic()

        def idle_now() -> float:
            return time.monotonic() - (run.progressed or started - work.idle)

        delay = 0.0 if resumed else run.delay()
        try:
            while delay is not None and idle_now() < _MOST_IDLE_SECONDS:
                if (left := chain.hold(run.ctx, run.ctx.triggers)) is None:
                    return
                run.add(left)
                # Even a wait of no time opens the watches, without which a lost race is lost again for ever.
                run.wait(0 if left else min(delay, RENEW_SECONDS))
                run.ctx.deadline.check()
                run.once()
                delay = run.delay()
            unfinished: Sequence[Trigger] = ()
        except OutOfTime:
            unfinished = run.ctx.triggers
        except Unavailable:
            if not (chain.was_held and self._publish):
                raise  # The message comes again.
            unfinished = run.ctx.triggers
        self._close(chain, Requeue(run.name, tuple(unfinished), idle_now()))

    def _close(self, chain: Chain, rest: Requeue) -> None:
        """A lease that cannot be given up is handed on, or the next message would be left for nobody."""
        try:
            with self._ports.open(Deadline(_CLOSING_SECONDS)) as ctx:
                left = chain.release(ctx)
        except (Unavailable, OutOfTime):
            if not self._publish or rest.idle >= _MOST_IDLE_SECONDS:
                raise
            triggers = merge([*rest.triggers, *chain.taken()]) or (Tick(),)
            rest = replace(rest, triggers=triggers, lease=chain.holder)
        else:
            rest = replace(rest, triggers=merge([*rest.triggers, *left]), idle=0.0 if left else rest.idle)
        if self._publish and rest.triggers:
            self._hand_over(rest)

    def _hand_over(self, work: Requeue) -> None:
        assert self._publish
        self._publish(work)


def _is_blind(run: Run) -> bool:
    """Whether the capability could not even look at the cluster."""
    return not run.observed and any(outcome.state == "failed" for outcome in run.outcomes)
