"""All that commands print for people goes through here, to a terminal or a pipe.

Messages quote kubelets, registries and other people's files, so a string is only ever printed as text.
Colour travels beside the text, in the values that `styled` returns. rich is imported only for those.
"""

import io
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeAlias

import click

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

Line: TypeAlias = "str | Text"

# The control characters except the line feed, the marks that reorder text, and halves of surrogate pairs.
_UNPRINTABLE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_ASCII_SYMBOLS = str.maketrans({"█": "#", "░": "-", "✓": "+", "✗": "x", "…": "~", "·": "*", "→": ">"})


def printable(text: str) -> str:
    """Puts a space in place of each character that a terminal would obey. Line feeds stay."""
    return _UNPRINTABLE.sub(" ", text)


def styled(text: str, style: str) -> "Text":
    """`style` is one of rich's, such as "bold red" or "dim"."""
    from rich.text import Text

    return Text(printable(text), style)


def joined(*parts: Line) -> "Text":
    """One line from several parts. An f-string would lose their styles."""
    from rich.text import Text

    return Text.assemble(*parts)


def show(lines: "Line | Iterable[Line]") -> None:
    """Prints one line, or several, to standard output."""
    for line in _as_list(lines):
        if isinstance(line, str):
            click.echo(_for_output(line))
        else:
            _console().print(_as_text(line), soft_wrap=True)


def warn(message: str) -> None:
    """Prints to standard error."""
    click.echo(printable(message), err=True)


@contextmanager
def live(whole_screen: bool = False) -> Iterator[Callable[["Line | Iterable[Line]"], None]]:
    """Gives a function that shows lines in place of those that it showed before.

    A pipe cannot be redrawn, so it gets the lines whenever they have changed.
    """
    if not is_interactive():
        yield _ChangePrinter().show
        return

    from rich.console import Group
    from rich.live import Live

    display = Live(console=_console(), screen=whole_screen, auto_refresh=False, redirect_stderr=False)

    def redraw(lines: "Line | Iterable[Line]") -> None:
        texts = [_as_text(line) for line in _as_list(lines)]
        display.update(Group(*texts), refresh=True)

    with display:
        yield redraw


def is_interactive() -> bool:
    return sys.stdout.isatty() and os.environ.get("TERM") != "dumb"


def tolerate_any_encoding() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")


class _ChangePrinter:
    def __init__(self) -> None:
        self._shown: list[Line] = []

    def show(self, lines: "Line | Iterable[Line]") -> None:
        current = _as_list(lines)
        if current != self._shown:
            show(current)
            self._shown = current


def _as_list(lines: "Line | Iterable[Line]") -> list[Line]:
    if isinstance(lines, str) or not isinstance(lines, Iterable):
        return [lines]
    return list(lines)


def _as_text(line: Line) -> "Text":
    text = joined(line)
    text.plain = _for_output(text.plain)  # The length stays the same, so the styles keep their places.
    return text


def _for_output(text: str) -> str:
    text = printable(text)
    encoding = sys.stdout.encoding or "ascii"
    if encoding.lower().startswith("utf"):
        return text
    return text.translate(_ASCII_SYMBOLS).encode(encoding, "replace").decode(encoding)


def _console() -> "Console":
    from rich.console import Console

    wants_colour = is_interactive() and not os.environ.get("NO_COLOR")
    return Console(force_terminal=is_interactive(), color_system="standard" if wants_colour else None)
