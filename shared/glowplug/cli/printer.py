"""Prints what a long command does, as it goes."""

from collections.abc import Sequence

from glowplug.admin.status import without_bookkeeping
from glowplug.cli import screen, terminal
from glowplug.reconcile.outcome import Outcome


class OutcomePrinter:
    """Prints each outcome once, however many passes report it."""

    def __init__(self) -> None:
        self.printed: set[Outcome] = set()

    def show(self, outcomes: Sequence[Outcome]) -> None:
        for outcome in without_bookkeeping(outcomes):
            if outcome not in self.printed:
                self.printed.add(outcome)
                terminal.show(screen.one_line(str(outcome)))
