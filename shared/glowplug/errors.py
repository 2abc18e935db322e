"""The failures that Glowplug expects, sorted by whether they need a person."""


class GlowplugError(Exception):
    """A failure with a message that is fit to show, log and store: it never holds a secret.

    `reason` is one CamelCase word to group by, and `fix` is the next step for a person.
    """

    reason = "Error"
    fix = ""

    def __init__(self, message: str, *, reason: str = "", fix: str = "") -> None:
        super().__init__(message)
        self.reason = reason or self.reason
        self.fix = fix or self.fix


class Unavailable(GlowplugError):
    """A failure that may pass by itself, so the work is worth another try."""

    reason = "Unavailable"


class OutOfTime(Exception):
    """The invocation's time is up. This is no failure: what remains is requeued."""
