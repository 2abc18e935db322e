"""Limits how many events one instance works on at once.

Each of them may hold a list of all nodes, so without a limit a burst of events would exhaust the memory.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import partial
from threading import Lock, Semaphore

from glowplug.events.triggers import Change, Requeue, Tick, Trigger
from glowplug.manager.dispatcher import Dispatcher
from glowplug.manager.interests import may_matter
from glowplug.manager.routing import merge
from glowplug.reconcile.outcome import Outcome

# One tick may spend minutes on a rollout, and the next should not have to wait for that.
MAX_TICKS = 2
MAX_WEBHOOKS = 4
WEBHOOK_WAIT_SECONDS = 1.0


class LimitedDispatcher:
    """Ticks beyond the limit are joined, and webhooks beyond it go to the queue."""

    def __init__(
        self,
        dispatcher: Dispatcher,
        namespace: str,
        publish: Callable[[Requeue], None] | None,
    ) -> None:
        self._dispatcher = dispatcher
        self._namespace = namespace
        self._publish = publish
        self._tick_slots = Semaphore(MAX_TICKS)
        self._webhook_slots = Semaphore(MAX_WEBHOOKS)
        self._lock = Lock()
        self._next_tick: Future[list[Outcome]] | None = None

    def handle(
        self,
        function: str,
        triggers: Sequence[Trigger | Requeue],
        event_id: str,
        seconds: float | None,
    ) -> list[Outcome]:
        dispatch = partial(self._dispatcher.handle, function, triggers, event_id, seconds)
        fresh = [trigger for trigger in triggers if not isinstance(trigger, Requeue)]
        has_requeues = len(fresh) < len(triggers)
        if has_requeues:
            return dispatch()  # The leases already limit these to one for each capability.
        if function == "tick" and set(fresh) == {Tick()}:
            return self._join_next_tick(dispatch)
        if function == "tick" or self._publish is None:
            return dispatch()

        if not self._webhook_slots.acquire(timeout=WEBHOOK_WAIT_SECONDS):
            self._requeue(fresh, self._publish)
            return []
        try:
            return dispatch()
        finally:
            self._webhook_slots.release()

    def stop(self) -> None:
        self._dispatcher.stop()

    def _join_next_tick(self, dispatch: Callable[[], list[Outcome]]) -> list[Outcome]:
        """All callers that are waiting share one tick.

        They never join a tick that has started, because that may have missed what they changed.
        """
        with self._lock:
            tick = self._next_tick
            is_first = tick is None
            if tick is None:
                tick = Future()
                self._next_tick = tick
        if is_first:
            self._run_tick(tick, dispatch)
        return tick.result()

    def _run_tick(self, tick: Future[list[Outcome]], dispatch: Callable[[], list[Outcome]]) -> None:
        with self._tick_slots:
            with self._lock:
                self._next_tick = None
            try:
                tick.set_result(dispatch())
            except BaseException as error:
                tick.set_exception(error)

    def _requeue(self, triggers: Sequence[Trigger], publish: Callable[[Requeue], None]) -> None:
        relevant = []
        for trigger in triggers:
            if not isinstance(trigger, Change) or may_matter(trigger, self._namespace):
                relevant.append(trigger)
        if relevant:
            publish(Requeue("", merge(relevant)))
