"""Runs the same kind of write in many namespaces, so that a failure in one does not stop the others."""

from collections.abc import Callable, Mapping
from typing import TypeVar

from glowplug.cluster.errors import Conflict
from glowplug.cluster.kinds import Json
from glowplug.errors import GlowplugError, OutOfTime, Unavailable
from glowplug.parallel import each
from glowplug.reconcile.actions import Action
from glowplug.reconcile.context import Context
from glowplug.wording import some

T = TypeVar("T")

Failures = Mapping[str, GlowplugError | OutOfTime]


class Batch(Action, frozen=True):
    """Many actions that are logged as one."""

    summary: str

    actions: Mapping[str, Action]
    """Each action, under the name that a failure is reported with."""

    def run(self, ctx: Context) -> None:
        failures = try_all(self.actions, lambda action: action.run(ctx))
        raise_failures(failures)

    def preview(self) -> Json:
        previews = {}
        for name, action in self.actions.items():
            previews[name] = action.preview() or str(action)
        return previews

    def __str__(self) -> str:
        return self.summary


def try_all(items: Mapping[str, T], work: Callable[[T], None]) -> Failures:
    """Calls `work` for every item in parallel, and returns the errors by the items' names."""
    failures = {}

    def try_one(name: str) -> None:
        try:
            work(items[name])
        except (GlowplugError, OutOfTime) as error:
            # Thousands of tracebacks would keep every request's body in memory.
            failures[name] = error.with_traceback(None)

    each(try_one, items)
    return failures


def raise_failures(failures: Failures) -> None:
    """Raises one error that stands for all the failures, if there are any.

    An error that leads to another pass wins. That pass meets the permanent failures again, and reports them.
    """
    errors: dict[str, GlowplugError] = {}
    for name, failure in sorted(failures.items()):
        if isinstance(failure, OutOfTime):
            raise OutOfTime
        errors[name] = failure
    if not errors:
        return
    if any(isinstance(error, Conflict) for error in errors.values()):
        raise Conflict("some have changed")

    retryable = [name for name, error in errors.items() if isinstance(error, Unavailable)]
    first_name = min(retryable or errors)
    first_error = errors.pop(first_name)
    message = f"{first_name}: {first_error}"
    if errors:
        message += f"; it failed for {some(errors)} too"
    error_type = Unavailable if retryable else GlowplugError
    raise error_type(message, reason=first_error.reason, fix=first_error.fix)
