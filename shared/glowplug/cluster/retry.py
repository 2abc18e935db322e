"""Read, change and write an object again when someone else wrote it first, as client-go does."""

import random
from collections.abc import Callable
from typing import TypeVar

from glowplug.cluster.errors import Conflict
from glowplug.deadline import Deadline
from glowplug.errors import Unavailable

T = TypeVar("T")

_ATTEMPTS = 20
_PAUSE_PER_ATTEMPT_SECONDS = 0.02


def retry_on_conflict(update: Callable[[], T], subject: str, deadline: Deadline) -> T:
    """Calls `update` until it ends without a Conflict. It must read the object afresh each time."""
    for attempt in range(_ATTEMPTS):
        try:
            return update()
        except Conflict:
            # A random pause keeps two writers from colliding again and again.
            deadline.sleep(random.uniform(0, _PAUSE_PER_ATTEMPT_SECONDS * attempt))
    raise Unavailable(f"{subject} keeps changing", reason="Contended")
