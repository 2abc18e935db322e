"""The endpoints of the OCI distribution API for one repository."""

import hashlib
import json
import re
from collections.abc import Iterator
from functools import partial
from urllib.parse import urlencode

from msgspec import Struct

from glowplug.errors import GlowplugError
from glowplug.registry.errors import Corrupt, NotFound, Unreachable
from glowplug.registry.manifests import ACCEPT, Descriptor, is_manifest
from glowplug.registry.reference import ImageRef, is_digest, is_tag
from glowplug.registry.response import Response
from glowplug.registry.session import Session

_JSON = "application/json"
_MAX_MANIFEST_BYTES = 4 << 20
_MAX_PAGE_BYTES = 32 << 20  # Some registries ignore the page size.
_PAGE_SIZE = 1000
_MAX_PAGES = 2000
_MAX_TAGS = 200_000
_NEXT_PAGE_QUERY = re.compile(r'<[^>?]*\?([^>\s]*)>[^,]*rel="?next')

_UNSUPPORTED = (400, 405)
_MAX_ERROR_BYTES = 1 << 20
_NOT_FOUND_CODES = (
    "NAME_UNKNOWN",
    "MANIFEST_UNKNOWN",
    "MANIFEST_BLOB_UNKNOWN",
    "BLOB_UNKNOWN",
    "NOT_FOUND",  # Harbor
    "TAG_EXPIRED",  # Quay
)


class _TagPage(Struct, frozen=True):
    tags: list[str]
    next_query: str = ""

    @property
    def looks_full(self) -> bool:
        """Whether the page has the size that we asked for, or a round one that may be a limit."""
        count = len(self.tags)
        return 0 < count <= _PAGE_SIZE and count % 50 == 0


class Repository:
    def __init__(self, ref: ImageRef, session: Session) -> None:
        self._host = ref.host
        self._name = ref.name
        self._session = session

    def digest(self, ref: ImageRef) -> str:
        """Asks with a HEAD where that is enough, because Docker Hub counts only a GET as a pull."""
        response = self._session.request("HEAD", _manifest_path(ref), ACCEPT)
        response.discard()
        digest = ref.digest or response.header("Docker-Content-Digest")
        if response.status == 200 and is_digest(digest):
            return digest

        # Some registries refuse HEAD or leave the digest out. And the response to a HEAD has no body, so only
        # a GET shows whether a 404 is the registry's own.
        body = self.manifest(ref)
        if not is_manifest(body):
            raise self._not_a_registry()
        return ref.digest or f"sha256:{hashlib.sha256(body).hexdigest()}"

    def manifest(self, ref: ImageRef) -> bytes:
        response = self._get(str(ref), _manifest_path(ref), ACCEPT)
        return response.read(_MAX_MANIFEST_BYTES)

    def blob(self, blob: Descriptor, is_layer: bool = False) -> Iterator[bytes]:
        """Yields the blob's bytes, and raises Corrupt at the end if they do not match the descriptor."""
        subject = f"blob {blob.digest} of {self._name}"
        response = self._get(subject, f"blobs/{blob.digest}", is_layer=is_layer)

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
        """Returns all tags or raises. A partial list would make the other tags look deleted."""
        page = self._tag_page(f"n={_PAGE_SIZE}")
        sends_links = bool(page.next_query)
        tags: dict[str, None] = {}  # A set that keeps its order.
        for _ in range(_MAX_PAGES):
            count_before = len(tags)
            tags.update(dict.fromkeys(page.tags))
            if len(tags) > _MAX_TAGS:
                break
            has_new_tags = len(tags) > count_before
            if page.next_query:
                page = self._linked_page(page.next_query)
            elif not sends_links and has_new_tags and page.looks_full:
                page = self._page_after(page.tags[-1])
            else:
                return [tag for tag in tags if is_tag(tag)]
        raise GlowplugError(
            f"{self._name} has too many tags to list (over {_MAX_TAGS:,}, or {_MAX_PAGES:,} pages)",
            reason="TooManyTags",
            fix="Delete old tags, or name a tag instead of a pattern.",
        )

    def _get(self, subject: str, path: str, accept: str = "*/*", is_layer: bool = False) -> Response:
        """A registry that says "not found" is asked again, because one of its replicas may be behind."""
        request = partial(self._session.request, "GET", path, accept, is_layer=is_layer)
        try:
            return _checked(request(), subject)
        except NotFound:
            return _checked(request(), subject)

    def _linked_page(self, query: str) -> _TagPage:
        try:
            return self._tag_page(query)
        except NotFound:
            raise Unreachable(f"the tag list of {self._name} breaks off") from None

    def _page_after(self, last_tag: str) -> _TagPage:
        """Asks for more without being sent a Link. The registry may say that there is no such page."""
        query = urlencode({"n": _PAGE_SIZE, "last": last_tag}, errors="replace")
        response = self._session.request("GET", f"tags/list?{query}", _JSON)
        if response.status in _UNSUPPORTED:
            response.discard()
            return _TagPage([])
        try:
            return self._read_tag_page(_checked(response, self._name), query)
        except NotFound:
            return _TagPage([])

    def _tag_page(self, query: str) -> _TagPage:
        response = self._get(self._name, f"tags/list?{query}", _JSON)
        return self._read_tag_page(response, query)

    def _read_tag_page(self, response: Response, query: str) -> _TagPage:
        body = response.read(_MAX_PAGE_BYTES)
        try:
            tags = json.loads(body)["tags"] or []
        except (ValueError, KeyError, TypeError, RecursionError):
            raise self._not_a_registry() from None
        if not isinstance(tags, list) or not all(isinstance(tag, str) for tag in tags):
            raise self._not_a_registry()

        # Only the link's query is used, so it cannot lead to another host or repository.
        link = _NEXT_PAGE_QUERY.search(response.header("Link"))
        if link and link[1] != query:
            return _TagPage(tags, next_query=link[1])
        return _TagPage(tags)

    def _not_a_registry(self) -> Unreachable:
        return Unreachable(f"{self._host} does not answer as a registry does")


def _manifest_path(ref: ImageRef) -> str:
    return f"manifests/{ref.digest or ref.tag}"


def _checked(response: Response, subject: str) -> Response:
    if response.status == 200:
        return response
    if response.status in (404, 410) and _is_registrys_own_error(response):
        raise NotFound(f"{subject} is not in the registry")
    response.discard()
    raise Unreachable(f"{response.host} answers HTTP {response.status} for {subject}")


def _is_registrys_own_error(response: Response) -> bool:
    """A proxy or a load balancer may answer 404 too, but not with an error code of the distribution API."""
    body = response.read(_MAX_ERROR_BYTES)
    try:
        errors = json.loads(body)["errors"]
        return any(error["code"] in _NOT_FOUND_CODES for error in errors)
    except (ValueError, KeyError, TypeError, RecursionError):
        return False
