"""What one invocation knows about whether a registry's host is up."""

import math
import time
from threading import Lock

from glowplug.registry.errors import Unreachable

DOWN_SECONDS = 30.0

# A registry whose storage hangs may still answer a ping. This is more than we ever request at once.
MAX_TIMEOUTS_IN_A_ROW = 32


class HostHealth:
    """While a host is down, requests to it fail at once instead of each waiting for its timeout."""

    def __init__(self) -> None:
        self.ping_lock = Lock()
        self.last_response = -math.inf
        self._timeouts_in_a_row = 0
        self._error = Unreachable("")
        self._down_until = -math.inf

    @property
    def is_down(self) -> bool:
        return time.monotonic() < self._down_until

    def raise_if_down(self) -> None:
        if self.is_down:
            raise Unreachable(str(self._error), fix=self._error.fix)

    def mark_down(self, error: Unreachable) -> None:
        self._error = error
        self._down_until = time.monotonic() + DOWN_SECONDS

    def record_ping(self) -> None:
        self.last_response = time.monotonic()

    def record_success(self) -> None:
        self.last_response = time.monotonic()
        self._timeouts_in_a_row = 0

    def record_timeout(self, error: Unreachable) -> None:
        self._timeouts_in_a_row += 1
        if self._timeouts_in_a_row >= MAX_TIMEOUTS_IN_A_ROW:
            self._timeouts_in_a_row = 0
            self.mark_down(error)
