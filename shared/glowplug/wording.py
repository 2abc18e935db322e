"""Keeps logs, Events and status short when one message is about thousands of objects."""

from collections.abc import Iterable


def some(names: Iterable[str], most: int = 10) -> str:
    """Names some of them, as in "a, b and 3 more".

    The names are sorted, so that a message stays the same from one tick to the next.
    """
    ordered = sorted(names)
    shown = ", ".join(ordered[:most])
    omitted = len(ordered) - most
    if omitted <= 0:
        return shown
    return f"{shown} and {omitted:,} more"
