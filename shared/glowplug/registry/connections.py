"""What outlives an invocation: connection pools, tokens, and the waits that registries asked for."""

import ssl
import threading
import time
from collections.abc import Hashable, Mapping
from typing import Generic, TypeVar
from urllib.parse import urlsplit

import urllib3
from msgspec import Struct

from glowplug import net
from glowplug.errors import GlowplugError
from glowplug.registry import addresses
from glowplug.registry.auth import Challenge
from glowplug.registry.credentials import Login

T = TypeVar("T")

_MAX_CACHE_ENTRIES = 4096


class _Entry(Struct, Generic[T], frozen=True):
    value: T
    expires: float


class TimedCache(Generic[T]):
    """A bounded cache that threads may share.

    It goes by the wall clock, because the monotonic clock may stand still while a function is frozen.
    """

    def __init__(self) -> None:
        self._entries: dict[Hashable, _Entry[T]] = {}
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> T | None:
        entry = self._entries.get(key)
        if entry is None or time.time() >= entry.expires:
            return None
        return entry.value

    def put(self, key: Hashable, value: T, expires: float) -> None:
        with self._lock:
            # Removing the key first moves it to the end, so that the first key is always the oldest.
            self._entries.pop(key, None)
            self._entries[key] = _Entry(value, expires)
            if len(self._entries) > _MAX_CACHE_ENTRIES:
                oldest = next(iter(self._entries))
                del self._entries[oldest]


class Connections:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self.environ = environ
        self.challenges: TimedCache[Challenge] = TimedCache()
        self.authorizations: TimedCache[str] = TimedCache()
        self.identities: TimedCache[Login] = TimedCache()
        self.throttled_until: TimedCache[float] = TimedCache()
        self.slow_urls: TimedCache[bool] = TimedCache()
        self._pools: dict[Hashable, urllib3.PoolManager] = {}
        self._lock = threading.Lock()

    def pool(self, url: str, ca: str) -> urllib3.PoolManager:
        parts = urlsplit(url)
        hostname = parts.hostname or ""
        if addresses.is_forbidden(hostname):
            raise addresses.ForbiddenAddress(hostname)

        uses_tls = parts.scheme == "https"
        proxy = net.proxy_for(url, self.environ)
        key = (uses_tls, proxy, ca)
        with self._lock:
            if key not in self._pools:
                # Loading the public CAs takes tens of milliseconds, so plain HTTP goes without.
                tls = _tls_context(ca) if uses_tls else None
                pool = net.new_pool(proxy, tls=tls)
                if not proxy:
                    addresses.guard_connections(pool)
                self._pools[key] = pool
            return self._pools[key]


def _tls_context(ca: str) -> ssl.SSLContext:
    """Trusts the public CAs too, because a private registry may redirect to a public store."""
    context = net.tls_context()
    if not ca:
        return context
    try:
        context.load_verify_locations(cadata=ca)
    except (ssl.SSLError, TypeError):
        raise GlowplugError("a registry's `ca` is not a PEM certificate", reason="BadCA") from None
    return context
