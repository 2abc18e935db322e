"""The in-process queue of `serve`, with the workers that empty it."""

from collections.abc import Callable
from threading import Condition, Thread

from glowplug.events.triggers import Requeue, Tick
from glowplug.manager.routing import merge

# A worker can hold a capability's chain for minutes, so there are enough for every chain and for the
# messages that join one meanwhile.
_WORKERS = 12


class Backlog:
    def __init__(self) -> None:
        self._waiting: dict[str | None, Requeue | Tick] = {}  # By capability; a tick is under None.
        self._changed = Condition()
        self._closed = False
        self._workers: list[Thread] = []

    def put(self, work: Requeue | Tick) -> None:
        """Work that waits for the same capability is merged, so a burst cannot make the queue grow."""
        key = work.capability if isinstance(work, Requeue) else None
        with self._changed:
            waiting = self._waiting.get(key)
            if isinstance(work, Requeue) and isinstance(waiting, Requeue):
                triggers = merge(waiting.triggers + work.triggers)
                work = Requeue(
                    work.capability, triggers, min(waiting.idle, work.idle), work.lease or waiting.lease
                )
            self._waiting[key] = work
            self._changed.notify()

    def start(self, handle: Callable[[Requeue | Tick], None]) -> None:
        """`handle` must not raise."""
        self._workers = [Thread(target=self._work, args=(handle,), daemon=True) for _ in range(_WORKERS)]
        for worker in self._workers:
            worker.start()

    def close(self) -> None:
        """No more work is started."""
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def join(self) -> None:
        for worker in self._workers:
            worker.join()

    def _work(self, handle: Callable[[Requeue | Tick], None]) -> None:
        while work := self._take():
            handle(work)

    def _take(self) -> Requeue | Tick | None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._closed)
            return None if self._closed else self._waiting.pop(next(iter(self._waiting)))
