"""Stored times come from other invocations, whose clocks may have been wrong."""

import math

# Clocks that are kept by NTP differ by far less than this.
_TOLERANCE_SECONDS = 60.0


def is_in_future(at: float, now: float) -> bool:
    return at > now + _TOLERANCE_SECONDS


def age(at: float, now: float) -> float:
    """The seconds since `at`. A time in the future counts as long ago, so that nothing waits for it."""
    if is_in_future(at, now):
        return math.inf
    return now - at
