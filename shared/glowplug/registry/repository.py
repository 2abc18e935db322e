"""The endpoints of the OCI distribution API for one repository."""

import hashlib
import json
import re
from collections.abc import Iterator

from glowplug.errors import GlowplugError
from glowplug.registry.errors import Corrupt, NotFound, Unreachable
from glowplug.registry.manifests import ACCEPT, Descriptor
from glowplug.registry.reference import ImageRef, is_digest, is_tag
from glowplug.registry.response import Response
from glowplug.registry.session import Session

_MAX_MANIFEST_BYTES = 4 << 20
_MAX_PAGE_BYTES = 32 << 20  # Some registries ignore the page size.
_PAGE_SIZE = 1000
_MAX_PAGES = 2000
_MAX_TAGS = 200_000
_NEXT_PAGE_QUERY = re.compile(r'<[^>?]*\?([^>\s]*)>[^,]*rel="?next')


class Repository:
    def __init__(self, ref: ImageRef, session: Session) -> None:
        self._host = ref.host
        self._name = ref.name
        self._session = session

    def digest(self, ref: ImageRef) -> str:
        """Asks with a HEAD where that is enough, because Docker Hub counts only a GET as a pull."""
        response = self._session.request("HEAD", _manifest_path(ref), ACCEPT)
        response.discard()
        refuses_head = response.status in (400, 405)
        if not refuses_head:
            _check_status(response, str(ref))
            digest = ref.digest or response.header("Docker-Content-Digest")
            if is_digest(digest):
                return digest

        body = self.manifest(ref)
        if not body.lstrip().startswith(b"{"):
            raise self._not_a_registry()
        return ref.digest or f"sha256:{hashlib.sha256(body).hexdigest()}"

    def manifest(self, ref: ImageRef) -> bytes:
        response = self._session.request("GET", _manifest_path(ref), ACCEPT)
        _check_status(response, str(ref))
        return response.read(_MAX_MANIFEST_BYTES)

    def blob(self, blob: Descriptor, silence: float | None = None) -> Iterator[bytes]:
        """Yields the blob's bytes, and raises Corrupt at the end if they do not match the descriptor."""
        subject = f"blob {blob.digest} of {self._name}"
        response = self._session.request("GET", f"blobs/{blob.digest}", silence=silence)
        _check_status(response, subject)

        algorithm, _, expected = blob.digest.partition(":")
        checksum = hashlib.new(algorithm)
        size = 0
        for chunk in response.chunks():
            size += len(chunk)
            if size > blob.size:
                break
            checksum.update(chunk)
            yield chunk
        if size != blob.size or checksum.hexdigest() != expected:
            raise Corrupt(f"{subject} does not match its digest")

    def tags(self) -> list[str]:
        tags: dict[str, None] = {}  # A set that keeps its order.
        query = f"n={_PAGE_SIZE}"
        for _ in range(_MAX_PAGES):
            response = self._session.request("GET", f"tags/list?{query}", "application/json")
            _check_status(response, self._name)
            tags.update(dict.fromkeys(self._read_tags(response)))
            if len(tags) > _MAX_TAGS:
                break
            # Only the link's query is used, so it cannot lead to another host or repository.
            link = _NEXT_PAGE_QUERY.search(response.header("Link"))
            if not link or link[1] == query:
                return list(tags)
            query = link[1]
        raise GlowplugError(
            f"{self._name} has too many tags to list (over {_MAX_TAGS:,}, or {_MAX_PAGES:,} pages)",
            reason="TooManyTags",
            fix="Delete old tags, or name a tag instead of a pattern.",
        )

    def _read_tags(self, response: Response) -> list[str]:
        body = response.read(_MAX_PAGE_BYTES)
        try:
            listed = json.loads(body)["tags"] or ()
            return [tag for tag in listed if is_tag(tag)]
        except (ValueError, KeyError, TypeError, RecursionError):
            raise self._not_a_registry() from None

    def _not_a_registry(self) -> Unreachable:
        return Unreachable(f"{self._host} does not answer as a registry does")


def _manifest_path(ref: ImageRef) -> str:
    return f"manifests/{ref.digest or ref.tag}"


def _check_status(response: Response, subject: str) -> None:
    if response.status == 200:
        return
    response.discard()
    if response.status in (404, 410):
        raise NotFound(f"{subject} is not in the registry")
    raise Unreachable(f"{response.host} answers HTTP {response.status} for {subject}")
