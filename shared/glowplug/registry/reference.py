"""Image references, read as Kubernetes and its container runtimes read them."""

import re
from collections.abc import Sequence
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from glowplug.errors import GlowplugError

DOCKER_HUB = "docker.io"
_LEGACY_DOCKER_HUB = "index.docker.io"
_DOCKER_HUB_ALIASES = (_LEGACY_DOCKER_HUB, "registry-1.docker.io")

_LABEL = r"[a-zA-Z0-9](?:[a-zA-Z0-9-]*[a-zA-Z0-9])?"
_HOST = re.compile(rf"(?:{_LABEL}(?:\.{_LABEL})*|\[[0-9a-fA-F:]+\])(?::[0-9]{{1,5}})?")
_SEGMENT = re.compile(r"[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*")
_TAG = re.compile(r"\w[\w.-]{0,127}", re.ASCII)
_TAG_PATTERN = re.compile(r"[\w*?][\w.*?-]{0,127}", re.ASCII)
_DIGEST = re.compile(r"sha256:[0-9a-f]{64}|sha384:[0-9a-f]{96}|sha512:[0-9a-f]{128}")
_ATTACHMENT = re.compile(r"sha(256|512)-[0-9a-f]{64,128}(\.\w+)?")
_MAX_NAME_LENGTH = 255


class BadReference(GlowplugError, ValueError):
    reason = "InvalidImageName"


class ImageRef(Struct, frozen=True, order=True):
    """A reference with the defaults filled in: it has a host, and a tag, a digest or both."""

    host: str
    """As it is spelled, because a node keeps an image under the spelling that it was pulled with."""

    repository: str
    tag: str = ""
    digest: str = ""

    @staticmethod
    @lru_cache(maxsize=16384)
    def parse(text: str, patterns: bool = False) -> "ImageRef":
        """Reads `nginx`, `host:5000/app:v1@sha256:…` and the like; with `patterns`, `app:v*` too."""
        try:
            return _parse(text, patterns)
        except ValueError as problem:
            raise BadReference(f"{text[:300]!r} is not an image name: {problem}") from None

    @property
    def name(self) -> str:
        return f"{self.host}/{self.repository}"

    @property
    def registry(self) -> str:
        """The same for all spellings of the host."""
        return canonical_host(self.host)

    @property
    def is_pattern(self) -> bool:
        return "*" in self.tag or "?" in self.tag

    def is_under(self, prefixes: Sequence[str]) -> bool:
        """Whether it has one of these hosts or host/prefixes. With none at all, every image does."""
        if not prefixes:
            return True
        # With the slashes, "host/team" does not let "host/team-other" in.
        return any(f"{self.registry}/{self.repository}/".startswith(f"{prefix}/") for prefix in prefixes)

    def with_tag(self, tag: str) -> "ImageRef":
        return replace(self, tag=tag, digest="")

    def with_digest(self, digest: str) -> "ImageRef":
        return replace(self, tag="", digest=digest)

    def __str__(self) -> str:
        return join_reference(self.name, self.tag, self.digest)


def join_reference(name: str, tag: str, digest: str) -> str:
    """NAME:TAG@DIGEST, without the parts that are empty."""
    text = name
    if tag:
        text += f":{tag}"
    if digest:
        text += f"@{digest}"
    return text


def split_name(name: str) -> tuple[str, str]:
    """Splits a name into host and repository, with Docker Hub's defaults filled in."""
    host, _, repository = name.partition("/")
    if not names_its_host(name):
        host = DOCKER_HUB
        repository = name
    if host == _LEGACY_DOCKER_HUB:
        host = DOCKER_HUB
    if host == DOCKER_HUB and "/" not in repository:
        repository = f"library/{repository}"
    return host, repository


def canonical_host(host: str) -> str:
    host = host.lower()
    if host in _DOCKER_HUB_ALIASES:
        return DOCKER_HUB
    return host


def is_host(text: str) -> bool:
    return len(text) <= _MAX_NAME_LENGTH and bool(_HOST.fullmatch(text))


def is_tag(text: str) -> bool:
    return bool(_TAG.fullmatch(text))


def is_digest(text: str) -> bool:
    return bool(_DIGEST.fullmatch(text))


def is_attachment(tag: str) -> bool:
    """Whether a tag is where cosign or the referrers fallback keeps a signature or an attestation."""
    return bool(_ATTACHMENT.fullmatch(tag))


def _parse(text: str, patterns: bool) -> ImageRef:
    if "://" in text:
        raise ValueError("leave out the scheme")

    name, has_digest, digest = text.partition("@")
    if has_digest and not is_digest(digest):
        raise ValueError("a digest is sha256: and 64 lower-case hex digits")

    tag = "" if has_digest else "latest"
    # A colon before the last slash belongs to the host's port.
    last_segment = name.rpartition("/")[2]
    if ":" in last_segment:
        name, _, tag = name.rpartition(":")
        syntax = _TAG_PATTERN if patterns and not has_digest else _TAG
        if not syntax.fullmatch(tag):
            raise ValueError("a tag is up to 128 letters, digits, '_', '.' and '-'")

    host, repository = split_name(name)
    _check_name(host, repository)
    return ImageRef(host, repository, tag, digest)


def names_its_host(name: str) -> bool:
    """This is how runtimes tell `example.com/app` from `someone/app` on Docker Hub."""
    first_segment, slash, _ = name.partition("/")
    if not slash:
        return False
    if first_segment == "localhost":
        return True
    has_upper_case = first_segment != first_segment.lower()
    return "." in first_segment or ":" in first_segment or has_upper_case


def _check_name(host: str, repository: str) -> None:
    if max(len(host), len(repository)) > _MAX_NAME_LENGTH:
        raise ValueError(f"a host and a repository are at most {_MAX_NAME_LENGTH} characters each")
    # Runtimes also take a host with an underscore, since it passes for a part of the repository.
    if not is_host(host) and not _SEGMENT.fullmatch(host):
        raise ValueError(f"{host!r} is not a host")
    if "*" in repository or "?" in repository:
        raise ValueError("only the tag may be a pattern")
    if repository != repository.lower():
        raise ValueError("the repository must be lower case")
    for segment in repository.split("/"):
        if not _SEGMENT.fullmatch(segment):
            raise ValueError("a repository is lower-case letters and digits, joined by '.', '_', '-' and '/'")


@lru_cache(maxsize=16384)
def full_name(image: str) -> str:
    """`nginx` and `docker.io/library/nginx:latest` are one image."""
    try:
        return str(ImageRef.parse(image))
    except BadReference:
        return image
