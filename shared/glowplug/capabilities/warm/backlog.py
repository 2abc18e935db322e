"""The triggers that this invocation has yet to bring into the stored index."""

from collections.abc import Sequence

from glowplug.capabilities.warm.images.index import UnsavedChecks
from glowplug.capabilities.warm.records import Index
from glowplug.events.triggers import Trigger
from glowplug.reconcile.context import Context


class Backlog:
    """`ctx.pending` is not enough, because it says only whether every step of the last plan succeeded.

    It stays when a Job loses a race, although registries need not be asked again for that. And it is cleared
    when a pass had no time for a trigger.
    """

    def __init__(self) -> None:
        self._triggers: list[Trigger] = []
        self._last_pending: Sequence[Trigger] = ()
        self._planned_index: Index | None = None
        self._unhandled: list[Trigger] = []

    def begin_pass(self, ctx: Context, stored_index: Index) -> list[Trigger]:
        """Returns the triggers for this pass to handle."""
        was_saved = stored_index == self._planned_index
        if was_saved:
            self._triggers = []
            ctx.cache.get(UnsavedChecks).results.clear()
        self._triggers += self._unhandled
        self._planned_index = None
        self._unhandled = []

        if ctx.pending is not self._last_pending:
            self._last_pending = ctx.pending
            self._triggers += ctx.pending
        self._triggers = list(dict.fromkeys(self._triggers))
        return list(self._triggers)

    def end_pass(self, planned_index: Index, unhandled: Sequence[Trigger]) -> None:
        self._planned_index = planned_index
        self._unhandled = list(unhandled)
