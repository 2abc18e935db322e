"""All that is remembered of one catalog, and the ways in which it changes.

The fields of these classes are the stored JSON, so they cannot be renamed, and nor can their defaults change.
"""

from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from glowplug.capabilities.catalogs import layout
from glowplug.capabilities.catalogs.layout import Counts
from glowplug.errors import GlowplugError
from glowplug.reconcile.backoff import Backoff, Failure
from glowplug.reconcile.times import age, is_in_future

Phase = Literal["Pending", "Unpacking", "Unpacked", "Failing"]

CLAIM_SECONDS = 60.0
"""A claim expires after this time, unless its attempt renews it."""

STOP_WRITING_SECONDS = 300.0
"""After this time, an attempt that has lost its claim has noticed, and has stopped writing to its folder."""

DELETE_AT_ONCE = 0.0
"""The `until` of a retired folder that nobody reads or writes."""

_BACKOFF = Backoff(first=10, longest=900)
_INTERRUPTED = "UnpackInterrupted"
# An invocation may start an unpack just before its time is up, so the first interruptions are no failure.
_TOLERATED_INTERRUPTIONS = 2
_MAX_MESSAGE_LENGTH = 4000


class Source(Struct, frozen=True, omit_defaults=True):
    """What an entry in the configuration or a catalog object asks for."""

    ref: str = ""
    store: str = ""
    pull_secret: str = ""
    directory: str = ""
    by_job: bool = False
    as_root: bool = False

    owner: str = ""
    """The UID of the catalog object, if there is one."""

    owner_kind: str = "Catalog"


class Content(Struct, frozen=True, omit_defaults=True):
    """A complete catalog in the store."""

    folder: str

    image: str
    """The image that it came from, by digest."""

    directory: str
    counts: Counts

    stored: tuple[int, int]
    """How many objects were written to the folder, and their size."""

    at: float
    """When it was unpacked."""

    needs_replacing: bool = False
    """Some of its files are missing, or its record was damaged. It is served until a new unpack succeeds."""

    @property
    def digest(self) -> str:
        return digest_of(self.image)

    @property
    def url(self) -> str:
        return f"{self.folder}/{layout.ALL_JSON}"


class Claim(Struct, frozen=True, omit_defaults=True):
    """Names the one attempt whose folder may become the content. The attempt renews `until` while it runs."""

    folder: str
    until: float

    def has_expired(self, now: float) -> bool:
        # A claim from a clock that was far ahead would otherwise block the catalog until that time.
        renewed_at = self.until - CLAIM_SECONDS
        return self.until <= now or is_in_future(renewed_at, now)


class Retired(Struct, frozen=True, omit_defaults=True):
    """A folder that will never be the content again. It is kept in the store until `until`."""

    folder: str
    until: float


class State(Struct, frozen=True, omit_defaults=True):
    name: str = ""
    source: Source = field(default_factory=Source)

    wanted: str = ""
    """The image, by digest, that the source last resolved to."""

    content: Content | None = None
    """What is being served. It stays while a newer image is unpacking or failing."""

    claim: Claim | None = None
    retired: tuple[Retired, ...] = ()

    failure: Failure | None = None
    fix: str = ""

    final: bool = False
    """No retry can mend the failure until the source or its image changes."""

    checked: float = 0.0
    """When a Job or a poll last looked at the tag. Zero makes a new look due."""

    # The remaining fields matter only if a Job fetches the image.

    pushed: float = 0.0
    """When the latest push event arrived."""

    stuck: str = ""
    """Why the Job's pod does not start."""

    @property
    def is_current(self) -> bool:
        """Whether the content is what the source asks for."""
        if not self.content or self.content.needs_replacing:
            return False
        return (
            self.content.digest == digest_of(self.wanted)
            and self.content.directory == self.source.directory
            and self.content.folder.startswith(layout.prefix(self.source.store))
        )

    @property
    def is_failing(self) -> bool:
        if not self.failure:
            return False
        if self.failure.reason == _INTERRUPTED:
            return self.failure.count > _TOLERATED_INTERRUPTIONS
        return True

    @property
    def phase(self) -> Phase:
        if self.claim:
            return "Unpacking"
        if self.stuck:
            return "Pending"
        if self.is_failing:
            return "Failing"
        if self.is_current:
            return "Unpacked"
        return "Pending"

    @property
    def message(self) -> str:
        """One sentence that explains the phase."""
        if self.claim:
            return f"unpacking {self.wanted}"
        if self.stuck:
            return self.stuck
        if self.failure and self.is_failing:
            return self.failure.message
        if self.content and self.is_current:
            return f"unpacked {self.content.counts} from {self.content.image}"
        if self.source.ref:
            return f"waiting to unpack {self.source.ref}"
        return "being removed"

    def seconds_until_retry(self, now: float) -> float | None:
        """0 if a try is due, and None if there will be no other."""
        if self.final:
            return None
        if not self.is_failing:
            return 0.0
        return _BACKOFF.remaining(self.failure, now)

    def is_try_due(self, now: float) -> bool:
        return self.seconds_until_retry(now) == 0

    def is_check_due(self, interval: float, now: float) -> bool:
        return not self.checked or age(self.checked, now) >= interval

    def with_source(self, source: Source, now: float) -> "State":
        """Forgets all that was known of another source. The content stays until there is a newer one."""
        if source == self.source:
            return self
        state = self.with_wanted("", now).without_failure()
        return replace(state, source=source, checked=0.0, stuck="")

    def with_wanted(self, image: str, now: float) -> "State":
        """An attempt at any other image loses its claim, so it can never replace this image's content."""
        if image == self.wanted:
            return self
        state = self.without_claim(keep_until=now + STOP_WRITING_SECONDS).without_failure()
        state = replace(state, wanted=image)
        if state.content and state.is_current:
            # The digest is the same, but the image may now come from another repository.
            content = replace(state.content, image=image)
            state = replace(state, content=content)
        return state

    def with_content(self, content: Content | None, keep_until: float) -> "State":
        """Switches to other content. The folder that was served stays in the store until `keep_until`."""
        retired = self.retired
        if self.content:
            retired += (Retired(self.content.folder, keep_until),)
        return replace(self, content=content, retired=retired)

    def without_claim(self, keep_until: float) -> "State":
        """Ends the attempt that holds the claim. Its folder stays in the store until `keep_until`."""
        if not self.claim:
            return self
        retired = (*self.retired, Retired(self.claim.folder, keep_until))
        return replace(self, claim=None, retired=retired)

    def with_failure(self, error: GlowplugError, now: float, final: bool = False) -> "State":
        message = str(error)[:_MAX_MESSAGE_LENGTH]
        failure = Failure.following(self.failure, error.reason, message, now)
        return replace(self, failure=failure, fix=error.fix, final=final, stuck="")

    def without_failure(self) -> "State":
        return replace(self, failure=None, fix="", final=False)

    def after_push(self, received: float, now: float) -> "State":
        """Makes a Job due, which will see what the tag names now."""
        state = self.without_claim(keep_until=now + STOP_WRITING_SECONDS)
        if not state.final:
            state = state.without_failure()
        return replace(state, pushed=received, checked=0.0)

    def after_interruption(self, now: float, may_still_write: bool) -> "State":
        """The attempt has run out of time, or has stopped renewing its claim."""
        keep_until = now + STOP_WRITING_SECONDS if may_still_write else DELETE_AT_ONCE
        # This message is shown only when the interruptions are no longer tolerated.
        error = GlowplugError(
            f"unpacking {self.wanted} was cut short again and again",
            reason=_INTERRUPTED,
            fix="Give the tick function more time (GLOWPLUG_TICK_SECONDS), processor or memory.",
        )
        return self.without_claim(keep_until).with_failure(error, now)


def digest_of(image: str) -> str:
    return image.rpartition("@")[2]
