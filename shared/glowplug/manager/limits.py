"""How long a caller of the loop is willing to wait, and when the next pass is due."""

import math
import time
from collections.abc import Sequence

from msgspec import Struct

from glowplug.reconcile.outcome import HORIZON, Outcome

# A wait of up to this long is for one of our own writes to take effect.
_SHORT_WAIT_SECONDS = 1.0


class Limits(Struct, frozen=True):
    """All are in seconds."""

    longest_wait: float = HORIZON
    """The loop ends rather than wait longer than this for something, such as a Job or a backoff."""

    retry_budget: float = HORIZON
    """For how long a failure is retried while nothing else makes progress."""

    longest_sleep: float = HORIZON
    """During a longer wait there is still a pass this often."""

    until_stopped: bool = False
    """Goes on even when nothing is due, until the caller stops or the deadline comes."""


# Does what can be done now, which includes trying again after losing a race.
WITHOUT_WAITING = Limits(longest_wait=0.5, retry_budget=0)


class Pacer:
    """Decides when the next pass is due. It remembers for how long the passes have been failing."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._failing_since: float | None = None

    def note_progress(self) -> None:
        """Progress renews the retry budget."""
        self._failing_since = None

    def next_delay(self, outcomes: Sequence[Outcome], is_blocked: bool) -> float | None:
        """The seconds until the next pass, or None if the loop should end.

        A pass `is_blocked` if some of its steps failed and none succeeded.
        """
        waits: list[float] = []
        retries: list[float] = []
        for outcome in outcomes:
            if outcome.after is None:
                continue
            if outcome.state == "failed":
                retries.append(outcome.after)
            elif is_blocked and outcome.after <= _SHORT_WAIT_SECONDS:
                # This waits for a write that failed, so it would never end. It counts as a failure.
                retries.append(_SHORT_WAIT_SECONDS)
            else:
                waits.append(outcome.after)

        delays = [wait for wait in waits if wait <= self._limits.longest_wait]
        retry_delay = self._retry_delay(retries)
        if retry_delay is not None:
            delays.append(retry_delay)
        if self._limits.until_stopped:
            delays.append(self._limits.longest_sleep)
        return min(delays, default=None)

    def _retry_delay(self, retries: Sequence[float]) -> float | None:
        soonest = min(retries, default=math.inf)
        if soonest > self._limits.retry_budget:
            self._failing_since = None
            return None

        now = time.monotonic()
        if self._failing_since is None:
            self._failing_since = now
        seconds_failing = now - self._failing_since
        if seconds_failing > self._limits.retry_budget:
            return None
        # Waiting for as long as it has been failing doubles the pause each time.
        return max(soonest, seconds_failing)
