"""Retries that slow down, and that outlast the invocation because they are kept in a record."""

from msgspec import Struct

from glowplug.cluster.kinds import ObjectRef
from glowplug.reconcile.outcome import Outcome, failed
from glowplug.reconcile.times import age

# Keeps the power within a float.
_MOST_DOUBLINGS = 30


class Failure(Struct, frozen=True, omit_defaults=True):
    """The latest of `count` failures in a row."""

    reason: str
    message: str
    at: float
    count: int = 1

    @staticmethod
    def following(previous: "Failure | None", reason: str, message: str, now: float) -> "Failure":
        count = previous.count + 1 if previous else 1
        return Failure(reason, message, round(now, 1), count)


class Backoff(Struct, frozen=True):
    """Doubles from `first` to `longest` seconds. It has no jitter, so two invocations plan the same."""

    first: float
    longest: float
    tries: int | None = None

    def remaining(self, failure: Failure | None, now: float) -> float | None:
        """Seconds until the next try: 0 if it is due, None if the tries are used up."""
        if failure is None:
            return 0.0
        if self.tries is not None and failure.count >= self.tries:
            return None
        doublings = min(failure.count - 1, _MOST_DOUBLINGS)
        delay = min(self.first * 2.0**doublings, self.longest)
        return max(0.0, delay - age(failure.at, now))

    def outcome(
        self, subject: str, failure: Failure, now: float, fix: str = "", about: ObjectRef | None = None
    ) -> Outcome:
        after = self.remaining(failure, now)
        return failed(subject, failure.reason, failure.message, after=after, fix=fix, about=about)
