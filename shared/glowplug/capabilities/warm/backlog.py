"""The triggers that this invocation has yet to bring into the stored index."""

from collections.abc import Sequence

from glowplug.capabilities.warm.images.index import UnsavedChecks
from glowplug.capabilities.warm.records import Index
from glowplug.events.triggers import Trigger
from glowplug.reconcile.context import Context


class Backlog:
    """Tells each pass which triggers to ask registries about, and keeps them until the answers are saved.

    `ctx.triggers` has every trigger of the invocation, and decides which nodes a pass reads. `ctx.pending`
    has those that have arrived since the last pass with no step to retry. The backlog takes each of them
    from there once, and drops it when the index has been saved. A trigger that a pass had no time for comes
    back to `end_pass` as `unhandled`, and stays even then.

    `ctx.pending` alone would not do. It stays when a Job loses a race, although registries need not be asked
    again for that. And it is cleared even if a pass had no time for a trigger.
    """

    def __init__(self) -> None:
        self._triggers: list[Trigger] = []
        self._pending_already_taken: Sequence[Trigger] = ()
        self._planned_index: Index | None = None
        self._unhandled: list[Trigger] = []

    def begin_pass(self, ctx: Context, stored_index: Index) -> list[Trigger]:
        """Returns the triggers for this pass to handle."""
        previous_pass_was_saved = stored_index == self._planned_index
        if previous_pass_was_saved:
            self._triggers = []
            ctx.cache.get(UnsavedChecks).results.clear()
        self._triggers += self._unhandled
        self._planned_index = None
        self._unhandled = []

        # The loop makes a new `pending` whenever triggers arrive, and otherwise passes on the same object.
        # Comparing with `==` would miss a trigger that arrives again, such as a second Tick.
        pending_is_new = ctx.pending is not self._pending_already_taken
        if pending_is_new:
            self._triggers += ctx.pending
            self._pending_already_taken = ctx.pending

        self._triggers = list(dict.fromkeys(self._triggers))
        return list(self._triggers)

    def end_pass(self, planned_index: Index, unhandled: Sequence[Trigger]) -> None:
        """Notes the index that this pass will try to save, and the triggers that it had no time for."""
        self._planned_index = planned_index
        self._unhandled = list(unhandled)
