"""The few questions that Glowplug asks of any OCI registry."""

import copy
import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from glowplug.deadline import Deadline
from glowplug.errors import GlowplugError
from glowplug.registry.connections import Connections
from glowplug.registry.credentials import logins_for
from glowplug.registry.errors import Corrupt, NotAnImage, NotFound, Unreachable
from glowplug.registry.manifests import (
    ACCEPT,
    Descriptor,
    Image,
    Index,
    Manifest,
    fit,
    read_image,
    read_manifest,
)
from glowplug.registry.reference import ImageRef, canonical_host, is_digest, is_tag
from glowplug.registry.repository import Repository
from glowplug.registry.settings import RegistrySettings
from glowplug.registry.transport import Reply, Transport

__all__ = ["Connections", "Descriptor", "Image", "Registry"]

_LARGEST_MANIFEST = 4 << 20
_LARGEST_CONFIG = 8 << 20
_LARGEST_PAGE = 32 << 20  # Some registries ignore the page size.
_MOST_PAGES = 2000
_MOST_TAGS = 200_000
_MOST_NESTING = 3
_MOST_CANDIDATES = 8
_LAYER_TIMEOUT = 30.0  # A pull-through cache is silent while it fetches.
_NEXT_QUERY = re.compile(r'<[^>?]*\?([^>\s]*)>[^,]*rel="?next')


class Registry:
    """All registries, as one invocation sees them. It is cheap to make, and threads may share it."""

    def __init__(
        self,
        connections: Connections,
        settings: Sequence[RegistrySettings],
        deadline: Deadline,
        secrets: Sequence[dict[str, Any]] = (),
    ) -> None:
        self._connections = connections
        named = (replace(entry, host=canonical_host(entry.host)) for entry in settings)
        self._settings = {entry.host: entry for entry in named}
        self._secrets = secrets
        self._deadline = deadline
        self._transport = Transport(connections, deadline)
        self._manifests: dict[ImageRef, Index | Manifest] = {}
        self._images: dict[ImageRef, Image] = {}

    def with_settings(self, settings: Sequence[RegistrySettings]) -> "Registry":
        """A Registry on the same connections and deadline, which has learnt nothing yet."""
        return Registry(self._connections, settings, self._deadline, self._secrets)

    def with_secrets(self, secrets: Sequence[dict[str, Any]]) -> "Registry":
        """A copy that logs in with these pull Secrets instead, and shares what this one has learnt."""
        other = copy.copy(self)
        other._secrets = secrets
        return other

    def digest(self, ref: ImageRef) -> str:
        """The digest that a tag names now. A digest in the reference wins, and is checked to exist."""
        path = f"manifests/{ref.digest or ref.tag}"
        reply = self._repository(ref).request("HEAD", path, ACCEPT)
        reply.discard()
        if reply.status not in (400, 405):  # A registry that dislikes HEAD may still answer a GET.
            _expect_ok(reply, str(ref))
            if is_digest(digest := ref.digest or reply.header("Docker-Content-Digest")):
                return digest
        body = self._get(ref, path, str(ref), ACCEPT).read(_LARGEST_MANIFEST)
        if not body.lstrip().startswith(b"{"):
            raise _not_a_registry(ref)
        return ref.digest or f"sha256:{hashlib.sha256(body).hexdigest()}"

    def tags(self, ref: ImageRef) -> list[str]:
        """Every tag of the repository, in the registry's order."""
        tags: dict[str, None] = {}
        query = "n=1000"
        for _ in range(_MOST_PAGES):
            reply = self._get(ref, f"tags/list?{query}", ref.name, "application/json")
            try:
                page = json.loads(reply.read(_LARGEST_PAGE))["tags"] or ()
                tags.update(dict.fromkeys(filter(is_tag, page)))
            except (ValueError, KeyError, TypeError, RecursionError):
                raise _not_a_registry(ref) from None
            if len(tags) > _MOST_TAGS:
                break
            # Only the link's query is used, so it can lead to no other host or repository.
            link = _NEXT_QUERY.search(reply.header("Link"))
            if not link or link[1] == query:
                return list(tags)
            query = link[1]
        raise GlowplugError(
            f"{ref.name} has too many tags to list (over {_MOST_TAGS:,}, or {_MOST_PAGES:,} pages)",
            reason="TooManyTags",
            fix="Delete old tags, or name a tag instead of a pattern.",
        )

    def inspect(self, ref: ImageRef, platform: str) -> Image | None:
        """The image that a node of this platform would get from `ref`'s digest, if there is one."""
        return self._select(ref.with_digest(ref.digest), platform, _MOST_NESTING)

    def platforms(self, ref: ImageRef) -> list[str]:
        """The platforms that `ref`'s digest offers, such as linux/amd64 and linux/arm/v7."""
        found = self._platforms(ref.with_digest(ref.digest), _MOST_NESTING)
        return list(dict.fromkeys(filter(None, found)))

    def blob(self, ref: ImageRef, blob: Descriptor) -> Iterator[bytes]:
        """Streams a layer. It is verified at its end, so trust nothing until the iterator is exhausted."""
        return self._blob(ref, blob, _LAYER_TIMEOUT)

    def _blob(self, ref: ImageRef, blob: Descriptor, timeout: float = 0) -> Iterator[bytes]:
        what = f"blob {blob.digest} of {ref.name}"
        algorithm, _, expected = blob.digest.partition(":")
        checksum, size = hashlib.new(algorithm), 0
        for chunk in self._get(ref, f"blobs/{blob.digest}", what, timeout=timeout).chunks():
            size += len(chunk)
            if size > blob.size:
                break
            checksum.update(chunk)
            yield chunk
        if size != blob.size or checksum.hexdigest() != expected:
            raise Corrupt(f"{what} does not match its digest")

    def _select(self, ref: ImageRef, platform: str, depth: int) -> Image | None:
        manifest = self._manifest(ref, depth)
        if isinstance(manifest, Manifest):
            image = self._image(ref, manifest)
            return None if fit(image.platform, platform) is None else image
        ranked = [(rank, e) for e in manifest.entries if (rank := fit(e.platform, platform)) is not None]
        for _, entry in sorted(ranked, key=lambda pair: pair[0])[:_MOST_CANDIDATES]:
            child = ref.with_digest(entry.digest)
            # Runtimes go by the index's word, even where a cross-built configuration says otherwise.
            if entry.platform and isinstance(found := self._manifest(child, depth - 1), Manifest):
                return self._image(child, found)
            if selected := self._select(child, platform, depth - 1):
                return selected
        return None

    def _platforms(self, ref: ImageRef, depth: int) -> Iterator[str]:
        manifest = self._manifest(ref, depth)
        if isinstance(manifest, Manifest):
            yield self._image(ref, manifest).platform
            return
        yield from (entry.platform for entry in manifest.entries)
        for entry in [entry for entry in manifest.entries if not entry.platform][:_MOST_CANDIDATES]:
            yield from self._platforms(ref.with_digest(entry.digest), depth - 1)

    def _manifest(self, ref: ImageRef, depth: int) -> Index | Manifest:
        if not ref.digest:
            raise ValueError(f"{ref.name} must be resolved to a digest first")
        if not depth:
            raise NotAnImage(f"{ref.name} nests its indexes too deeply")
        if ref not in self._manifests:
            body = self._get(ref, f"manifests/{ref.digest}", str(ref), ACCEPT).read(_LARGEST_MANIFEST)
            manifest = read_manifest(ref, body)  # First, since a schema 1 digest is not of these bytes.
            algorithm, _, expected = ref.digest.partition(":")
            if hashlib.new(algorithm, body).hexdigest() != expected:
                raise Corrupt(f"the manifest of {ref} does not match its digest")
            self._manifests[ref] = manifest
        return self._manifests[ref]

    def _image(self, ref: ImageRef, manifest: Manifest) -> Image:
        if ref not in self._images:
            if manifest.config.size > _LARGEST_CONFIG:
                raise NotAnImage(f"{ref} has a configuration of more than {_LARGEST_CONFIG >> 20} MiB")
            self._images[ref] = read_image(ref, manifest, b"".join(self._blob(ref, manifest.config)))
        return self._images[ref]

    def _get(self, ref: ImageRef, path: str, what: str, accept: str = "*/*", timeout: float = 0) -> Reply:
        return _expect_ok(self._repository(ref).request("GET", path, accept, timeout), what)

    def _repository(self, ref: ImageRef) -> Repository:
        settings = self._settings.get(ref.host) or RegistrySettings(ref.host)
        return Repository(self._connections, self._transport, settings, ref, logins_for(ref, self._secrets))


def _expect_ok(reply: Reply, what: str) -> Reply:
    if reply.status == 200:
        return reply
    reply.discard()
    if reply.status in (404, 410):
        raise NotFound(f"{what} is not in the registry")
    raise Unreachable(f"{reply.host} answers HTTP {reply.status} for {what}")


def _not_a_registry(ref: ImageRef) -> Unreachable:
    return Unreachable(f"{ref.host} does not answer as a registry does")
