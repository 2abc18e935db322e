"""Bounded concurrency that never outlives its caller."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

WIDTH = 16
_WAKE_SECONDS = 0.2


def each(
    work: Callable[[T], R],
    items: Iterable[T],
    width: int = WIDTH,
    on_interrupt: Callable[[], None] = lambda: None,
) -> list[R]:
    """Maps `work` over `items`, in order. The first exception is raised once all threads have ended.

    On Ctrl-C, `on_interrupt` is called. It must make the work that has started end soon.
    """
    todo = list(items)
    if len(todo) < 2 or width < 2:
        return [work(item) for item in todo]
    with ThreadPoolExecutor(min(width, len(todo))) as pool:
        try:
            futures = [pool.submit(work, item) for item in todo]
            return [_result(future) for future in futures]
        except KeyboardInterrupt:
            on_interrupt()
            pool.shutdown(cancel_futures=True)
            raise


def both(first: Callable[[], T], second: Callable[[], R]) -> tuple[T, R]:
    """Calls the two side by side."""
    with ThreadPoolExecutor(1) as pool:
        second_future = pool.submit(second)
        first_result = first()
        return first_result, second_future.result()


def _result(future: Future[R]) -> R:
    # The kernel may give Ctrl-C to another thread. Python then raises it only once the main thread wakes.
    while not future.done():
        wait([future], _WAKE_SECONDS)
    return future.result()
