"""What became of one object: done, waiting or failed. Outcomes are data, and safe to log."""

from typing import Literal

from msgspec import Struct

from glowplug.cluster.kinds import ObjectRef
from glowplug.errors import GlowplugError, Unavailable

State = Literal["done", "waiting", "failed"]

# A longer wait than this belongs to the schedule, and not to a running function.
HORIZON = 30.0

# The reasons of a step that was cut short. Neither is a failure.
RACED = "Raced"
OUT_OF_TIME = "OutOfTime"


class Outcome(Struct, frozen=True):
    state: State

    subject: str
    """What it is about, as a person would look for it, such as "node/web-1"."""

    reason: str
    """One CamelCase word. Status groups outcomes by it."""

    message: str = ""
    """Stays the same for as long as the cause does, so that it is reported once. It has no countdown."""

    after: float | None = None
    """In how many seconds to look again. With None, the next event or tick is soon enough."""

    fix: str = ""
    """The next step for a person."""

    about: ObjectRef | None = None
    """The object that gets a Kubernetes Event."""

    def __str__(self) -> str:
        if self.message:
            return f"{self.subject}: {self.reason}: {self.message}"
        return f"{self.subject}: {self.reason}"


def done(subject: str, reason: str, message: str = "", *, fix: str = "") -> Outcome:
    """In a plan, this is a notice for status: something was skipped, or is worth knowing."""
    return Outcome("done", subject, reason, message, fix=fix)


def waiting(subject: str, reason: str, message: str = "", *, after: float | None, fix: str = "") -> Outcome:
    return Outcome("waiting", subject, reason, message, after, fix)


def failed(
    subject: str,
    reason: str,
    message: str,
    *,
    after: float | None = None,
    fix: str = "",
    about: ObjectRef | None = None,
) -> Outcome:
    """With `after` it is retried by itself; without, it needs a person."""
    return Outcome("failed", subject, reason, message, after, fix, about)


def from_error(subject: str, error: GlowplugError, about: ObjectRef | None = None) -> Outcome:
    after = None
    if isinstance(error, Unavailable):
        # A server that throttles us may have said when to come back.
        after = getattr(error, "after", 1.0)
    return failed(subject, error.reason, str(error), after=after, fix=error.fix, about=about)
