"""How the demo speaks."""

import shutil
import time

import click

from glowplug.admin.status import read
from glowplug.cli import screen, terminal

_INDENT = "   "
_PATIENCE = 120


def heading(number, text):
    terminal.show(["", click.style(f"{number}. {text}", "cyan", bold=True)])


def say(text, note=""):
    terminal.show(f"{_INDENT}{text}{note and click.style(f'  ({note})', dim=True)}")


def command(text):
    say(click.style(f"$ {text}", bold=True))


def tick(name, text, note=""):
    say(f"{click.style('✓', 'green')} {name:<12} {text}", note)


def quote(status):
    """What `glowplug status` prints, with room for every row."""
    lines = screen.overview(status, shutil.get_terminal_size().columns, 1000)
    terminal.show(line and _INDENT + line for line in lines)


def statuses(glowplug, ctx):
    """Status each time that the cluster changes, as `glowplug status --watch` has it."""
    until = time.monotonic() + _PATIENCE
    while True:
        yield (status := read(ctx))
        if time.monotonic() > until:
            quote(status)
            raise SystemExit(f"The demo is stuck after {_PATIENCE} s.")
        ctx.informers.wait(0.2)


class Bar:
    """A terminal sees it move, and a log gets a line for each node."""

    def __init__(self, real):
        self._started, self._shown = time.monotonic(), None
        self._real = real

    def draw(self, ready, total):
        note = f"{time.monotonic() - self._started:.1f} s after the push" if self._real else "(simulated)"
        line = (
            f"{_INDENT}{screen.bar(ready, total)} {ready}/{total} nodes warm  {click.style(note, dim=True)}"
        )
        if terminal.is_interactive():
            terminal.rewrite(line + "\n" * (ready == total))
        elif ready != self._shown:
            terminal.show(line)
        self._shown = ready
