"""All that is remembered of one catalog, and the ways in which it changes."""

from dataclasses import dataclass, field, replace
from typing import Literal

from glowplug.capabilities.catalogs import content as layout
from glowplug.capabilities.catalogs.content import Counts
from glowplug.reconcile.backoff import Backoff, Failure

Phase = Literal["Pending", "Unpacking", "Unpacked", "Failing"]

BACKOFF = Backoff(first=10, longest=900)
INTERRUPTED = "UnpackInterrupted"

_FREE_INTERRUPTIONS = 2  # An invocation may well start an unpack late in its time.
_WRITER_SECONDS = 300.0  # By then, an attempt that has lost its claim has noticed, and stopped writing.
_LONGEST_MESSAGE = 4000


@dataclass(frozen=True, slots=True)
class Source:
    """What is asked for, by an entry or by a Catalog object."""

    ref: str = ""
    store: str = ""
    pull_secret: str = ""
    directory: str = ""
    by_job: bool = False
    as_root: bool = False
    owner: str = ""  # The Catalog's UID.


@dataclass(frozen=True, slots=True)
class Content:
    """A complete catalog in the store."""

    folder: str
    image: str  # With its digest.
    directory: str
    counts: Counts
    stored: tuple[int, int]
    at: float

    @property
    def digest(self) -> str:
        return digest_of(self.image)

    @property
    def url(self) -> str:
        return f"{self.folder}/{layout.ALL}"


@dataclass(frozen=True, slots=True)
class Claim:
    """The one attempt that may become the content. It renews `until` for as long as it lives."""

    folder: str
    until: float


@dataclass(frozen=True, slots=True)
class Retired:
    """A folder that will never be the content again."""

    folder: str
    until: float


@dataclass(frozen=True, slots=True)
class State:
    name: str = ""
    source: Source = field(default_factory=Source)
    wanted: str = ""  # The image, with its digest, that the source last resolved to.
    content: Content | None = None
    claim: Claim | None = None
    retired: tuple[Retired, ...] = ()

    failure: Failure | None = None
    fix: str = ""
    final: bool = False  # No retry can help until something changes.

    # Only with a Job.
    checked: float = 0.0  # When one last ended; 0 makes one due.
    pushed: float = 0.0  # When the latest push arrived.
    stuck: str = ""  # Why its pod does not start.

    @property
    def is_current(self) -> bool:
        content = self.content
        return bool(
            content
            and (content.digest, content.directory) == (digest_of(self.wanted), self.source.directory)
            and content.folder.startswith(layout.prefix(self.source.store))
        )

    @property
    def is_failing(self) -> bool:
        failure = self.failure
        return bool(failure and (failure.reason != INTERRUPTED or failure.count > _FREE_INTERRUPTIONS))

    @property
    def phase(self) -> Phase:
        if self.claim:
            return "Unpacking"
        if self.stuck:
            return "Pending"
        return "Failing" if self.is_failing else "Unpacked" if self.is_current else "Pending"

    @property
    def message(self) -> str:
        if self.phase == "Unpacking":
            return f"unpacking {self.wanted}"
        if self.phase == "Failing" and self.failure:
            return self.failure.message
        if self.phase == "Unpacked" and self.content:
            return f"unpacked {self.content.counts} from {self.content.image}"
        return self.stuck or (f"waiting to unpack {self.source.ref}" if self.source.ref else "being removed")

    def retry_in(self, now: float) -> float | None:
        """Seconds until the next try: 0 if it is due, None if there will be none."""
        return None if self.final else BACKOFF.remaining(self.failure if self.is_failing else None, now)

    def following(self, source: Source, now: float) -> "State":
        """The content stays until there is a newer one."""
        if source == self.source:
            return self
        return replace(self.wanting("", now).unfailed(), source=source, checked=0.0, stuck="")

    def wanting(self, image: str, now: float) -> "State":
        """An attempt at any other image loses its claim, so it can never replace this one."""
        if image == self.wanted:
            return self
        state = replace(self.abandoned(now + _WRITER_SECONDS).unfailed(), wanted=image)
        return (
            replace(state, content=replace(state.content, image=image))
            if state.content and state.is_current
            else state
        )

    def after_push(self, at: float, now: float) -> "State":
        state = self.abandoned(now + _WRITER_SECONDS)
        return replace(state if self.final else state.unfailed(), pushed=at, checked=0.0)

    def failing(self, reason: str, message: str, fix: str, now: float, final: bool = False) -> "State":
        failure = Failure.following(self.failure, reason, message[:_LONGEST_MESSAGE], now)
        return replace(self, failure=failure, fix=fix, final=final, stuck="")

    def unfailed(self) -> "State":
        return replace(self, failure=None, fix="", final=False)

    def interrupted(self, now: float, may_write: bool) -> "State":
        message = f"unpacking {self.wanted} was cut short again and again"
        fix = "Give the tick function more time (GLOWPLUG_TICK_SECONDS), processor or memory."
        return self.abandoned(now + _WRITER_SECONDS if may_write else 0.0).failing(
            INTERRUPTED, message, fix, now
        )

    def abandoned(self, until: float) -> "State":
        if not self.claim:
            return self
        return replace(self, claim=None, retired=(*self.retired, Retired(self.claim.folder, until)))

    def serving(self, content: Content | None, until: float) -> "State":
        """The switch. What it replaces stays in the store up to `until`."""
        old = [Retired(self.content.folder, until)] if self.content else []
        return replace(self, content=content, retired=(*self.retired, *old))


def digest_of(image: str) -> str:
    return image.rpartition("@")[2]
