"""A clock that follows the API server's when this machine's is wrong.

Glowplug compares its own time with the API server's, such as a node's creationTimestamp. With a clock that
is an hour ahead, it would open every gate at once and take every Job for stuck.
"""

import time
from email.utils import parsedate_to_datetime

# A Date header has whole seconds, and takes a moment to arrive. So a small difference means nothing.
_TOLERANCE_SECONDS = 5.0


class ServerClock:
    def __init__(self) -> None:
        self._correction = 0.0

    def now(self) -> float:
        return time.time() + self._correction

    def note_date_header(self, text: str) -> None:
        try:
            server_time = parsedate_to_datetime(text).timestamp()
        except ValueError:
            return  # A proxy may drop the header.
        difference = server_time - time.time()
        if abs(difference) <= _TOLERANCE_SECONDS:
            self._correction = 0.0
        elif abs(difference - self._correction) > _TOLERANCE_SECONDS:
            self._correction = difference
