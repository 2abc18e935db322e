"""The in-process queue of `serve`, and the workers that empty it."""

from collections.abc import Callable
from threading import Condition, Thread

from glowplug.events.triggers import Requeue, Tick
from glowplug.manager.routing import merge_requeues

QueueItem = Requeue | Tick

# A worker may hold a capability's lease for minutes. So there is one for each capability, and as many again
# for the work that arrives meanwhile.
_WORKERS = 12


class WorkQueue:
    """Holds at most one Tick, and one Requeue for each capability. A burst cannot make it grow."""

    def __init__(self) -> None:
        self._waiting: dict[str | Tick, QueueItem] = {}
        self._condition = Condition()
        self._closed = False
        self._workers: list[Thread] = []

    def put(self, work: QueueItem) -> None:
        key = work.capability if isinstance(work, Requeue) else work
        with self._condition:
            waiting = self._waiting.get(key)
            if isinstance(waiting, Requeue) and isinstance(work, Requeue):
                work = merge_requeues([waiting, work])
            self._waiting[key] = work
            self._condition.notify()

    def start(self, handle: Callable[[QueueItem], None]) -> None:
        """`handle` must not raise."""
        for _ in range(_WORKERS):
            worker = Thread(target=self._run_worker, args=(handle,), daemon=True)
            worker.start()
            self._workers.append(worker)

    def close(self) -> None:
        """No more work is started after this."""
        with self._condition:
            self._closed = True
            self._condition.notify_all()

    def join(self) -> None:
        for worker in self._workers:
            worker.join()

    def _run_worker(self, handle: Callable[[QueueItem], None]) -> None:
        while True:
            work = self._take()
            if work is None:
                return
            handle(work)

    def _take(self) -> QueueItem | None:
        """Waits for work. Returns None once the queue is closed."""
        with self._condition:
            self._condition.wait_for(lambda: self._waiting or self._closed)
            if self._closed:
                return None
            oldest = next(iter(self._waiting))
            return self._waiting.pop(oldest)
