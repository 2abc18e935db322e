"""The questions that one pass puts to registries, each asked once and with the right credentials."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from threading import Lock
from typing import TypeVar

from glowplug.capabilities.warm.records import PlatformImage
from glowplug.cluster.errors import Forbidden
from glowplug.cluster.kinds import SECRET, Json
from glowplug.reconcile.context import Context
from glowplug.registry.client import Registry
from glowplug.registry.errors import Unreachable
from glowplug.registry.reference import ImageRef

T = TypeVar("T")

_STRIKES = 3  # After so many failures and no answer, a registry is not asked again in this pass.


class Resolver:
    """`secrets` are the names of pull Secrets. Threads may share it."""

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._lock = Lock()
        self._secrets: dict[str, Json | None] = {}
        self._digests: dict[ImageRef, str] = {}
        self._failures: dict[str, list[Unreachable]] = {}

    def digest(self, ref: ImageRef, secrets: Sequence[str]) -> str:
        if ref not in self._digests:
            self._digests[ref] = self._ask(ref, secrets, lambda registry: registry.digest(ref))
        return self._digests[ref]

    def tags(self, ref: ImageRef, secrets: Sequence[str]) -> list[str]:
        return self._ask(ref, secrets, lambda registry: registry.tags(ref))

    def content(self, ref: ImageRef, platform: str, secrets: Sequence[str]) -> PlatformImage | None:
        image = self._ask(ref, secrets, lambda registry: registry.inspect(ref, platform))
        return PlatformImage(image.size, image.manifest_digest, image.config_digest) if image else None

    def built(self, ref: ImageRef, secrets: Sequence[str]) -> float:
        """When a tag's image was built, or 0. Raises NotAnImage for a chart, a signature and the like."""
        pinned = ref.with_digest(self.digest(ref, secrets))

        def question(registry: Registry) -> float:
            images = (registry.inspect(pinned, platform) for platform in registry.platforms(pinned)[:1])
            return next((image.created for image in images if image), 0.0)

        return self._ask(ref, secrets, question)

    def _ask(self, ref: ImageRef, secrets: Sequence[str], question: Callable[[Registry], T]) -> T:
        failures = self._failures.setdefault(ref.host, [])
        if len(failures) >= _STRIKES:
            raise failures[0]
        try:
            answer = question(self._ctx.registry.with_secrets([s for s in map(self._secret, secrets) if s]))
        except Unreachable as error:
            failures.append(error)
            raise
        failures.clear()
        return answer

    def _secret(self, name: str) -> Json | None:
        with self._lock:
            if name not in self._secrets:
                found = None
                with suppress(Forbidden):  # The kubelet can still use it.
                    found = self._ctx.cluster.get(SECRET, self._ctx.namespace, name)
                self._secrets[name] = found
            return self._secrets[name]
