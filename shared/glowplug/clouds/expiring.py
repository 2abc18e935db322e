"""A token, key or secret that is fetched when it is first needed, and again before it expires."""

import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

from glowplug.errors import GlowplugError

T = TypeVar("T")

_RENEW_AFTER_FRACTION_OF_LIFETIME = 0.75
_RETRY_SECONDS = 5.0


class Expiring(Generic[T]):
    """`fetch` returns a value and its lifetime in seconds.

    If a renewal fails, the old value is used until it expires. Times come from the wall clock, because a
    monotonic clock may stand still while a function instance is frozen.
    """

    def __init__(self, fetch: Callable[[], tuple[T, float]]) -> None:
        self._fetch = fetch
        self._lock = threading.Lock()
        self._value: T
        self._renew_at = 0.0
        self._expires_at = 0.0

    def get(self) -> T:
        with self._lock:
            if time.time() >= self._renew_at:
                self._renew()
            return self._value

    def _renew(self) -> None:
        started = time.time()
        try:
            value, lifetime = self._fetch()
        except GlowplugError:
            now = time.time()
            if now >= self._expires_at:
                raise
            self._renew_at = min(now + _RETRY_SECONDS, self._expires_at)
            return
        self._value = value
        self._renew_at = started + lifetime * _RENEW_AFTER_FRACTION_OF_LIFETIME
        self._expires_at = started + lifetime
