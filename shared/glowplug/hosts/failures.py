"""Logs the errors that reach a host."""

import traceback

from glowplug.errors import GlowplugError
from glowplug.logs import log


def log_failure(error: Exception, **fields: object) -> GlowplugError:
    """Logs an error, and returns it in a form that is safe to show to a caller."""
    if not isinstance(error, GlowplugError):
        # An unexpected error's message could quote an event or a Secret, so only its traceback is logged.
        fields["traceback"] = "".join(traceback.format_tb(error.__traceback__))
        error = GlowplugError(
            f"unexpected {type(error).__name__}",
            reason="Bug",
            fix="Please report this.",
        )
    log("ERROR", str(error), reason=error.reason, fix=error.fix, **fields)
    return error
