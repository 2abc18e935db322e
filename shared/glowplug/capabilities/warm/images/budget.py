"""How long one pass may spend on registries, so that it has time left to save and use what it learns."""

from glowplug.deadline import Deadline
from glowplug.reconcile.context import Context, Mode

_FRACTION_FOR_REGISTRIES = 3 / 4
_FRACTION_FOR_STARTING = 2 / 3
_MOST_STARTING_SECONDS = 20.0
_LEAST_SECONDS_BEFORE_GATE = 6.0  # Just over a request's timeout, so that a silent registry is found out.


class _Earlier(Deadline):
    """A deadline that ends after `seconds`, or when the one around it ends."""

    def __init__(self, seconds: float, outer: Deadline) -> None:
        super().__init__(seconds)
        self.outer = outer

    @property
    def remaining(self) -> float:
        return min(super().remaining, self.outer.remaining)


class Budget:
    """No check starts after `start_by`. Those that are still under way at `finish_by` are given up."""

    def __init__(self, ctx: Context) -> None:
        # A dry run has only one pass. A webhook has too little time to split, and requeues instead.
        self._is_limited = ctx.mode is Mode.FULL
        seconds = ctx.deadline.remaining
        if self._is_limited:
            seconds *= _FRACTION_FOR_REGISTRIES
        self.finish_by = _Earlier(seconds, ctx.deadline)
        self.start_by: Deadline = self.finish_by

    def begin(self, until_gate_timeout: float) -> None:
        """Call this when the cluster has been read, and the checks are about to start."""
        if not self._is_limited:
            return
        seconds = max(until_gate_timeout, _LEAST_SECONDS_BEFORE_GATE)
        self.finish_by.outer = _Earlier(seconds, self.finish_by.outer)
        starting_seconds = min(self.finish_by.remaining * _FRACTION_FOR_STARTING, _MOST_STARTING_SECONDS)
        self.start_by = _Earlier(starting_seconds, self.finish_by)
