"""Status as lines that fit one screen, however large the cluster."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import click

from glowplug.admin.status import FUNCTIONS, Section, Status
from glowplug.cluster.units import show_duration
from glowplug.reconcile.outcome import Outcome
from glowplug.reconcile.reconciler import StatusRow

_BAR = 20
_MOST_SUBJECTS = 3
_MARKS = {"failed": ("✗", "red"), "waiting": ("…", "yellow"), "done": ("·", None)}


@dataclass(frozen=True)
class _Room:
    """How much of each section is shown."""

    items: int = 1000
    causes: int = 1000
    messages: int = 3  # For each cause.
    characters: int = 2000  # Of each message.


def overview(status: Status, width: int, height: int) -> list[str]:
    """As much as fits. What is not ready is the last to be left out."""
    rooms = [_Room(items) for items in (1000, 24, 12)]
    rooms += [_Room(items, causes, 1, 2 * width - 8) for items, causes in ((8, 8), (5, 5), (4, 3))]
    rooms += [_Room(items, causes, 1, width - 4) for items, causes in ((3, 3), (3, 2), (2, 1), (1, 1))]
    for room in rooms:
        lines = list(_overview(status, room))
        if sum(max(1, -(-len(click.unstyle(line)) // width)) for line in lines) < height:
            break
    return lines


def bar(ready: int, total: int) -> str:
    """It is full only when all are ready, and empty only when none is."""
    filled = _BAR if ready >= total > 0 else min(_BAR - 1, -(-_BAR * ready // max(total, 1)))
    return click.style("█" * filled, "green" if ready >= total else "yellow") + "░" * (_BAR - filled)


def grouped(outcomes: Iterable[Outcome]) -> Iterator[str]:
    """One entry for each cause, failures first, with the next step."""
    return _grouped(outcomes, _Room())


def one_line(text: str, longest: int = 2000) -> str:
    """Messages quote kubelets and logs. The middle goes first, since the cause tends to come last."""
    text = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    head = max(longest, 12) // 3
    return text if len(text) <= longest else f"{text[:head]}…{text[1 - 2 * head :]}"


def some(subjects: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(subjects))
    more = len(distinct) - _MOST_SUBJECTS
    return ", ".join(distinct[:_MOST_SUBJECTS]) + (f" and {more:,} more" if more > 0 else "")


def _overview(status: Status, room: _Room) -> Iterator[str]:
    verdict = click.style(*(("Ready", "green") if status.ready else ("Not ready", "red")), bold=True)
    ran = [name for name in (*FUNCTIONS, "sync") if name in FUNCTIONS or name in status.ran]
    times = ", ".join(f"{name} {_ago(status, status.ran.get(name))}" for name in ran)
    yield f"{verdict}   {f'node/{status.node}   ' if status.node else ''}last ran: {times}"
    if pause := status.orders.pause:
        why = f" ({one_line(pause.reason)})" if pause.reason else ""
        yield click.style(f"Paused {_ago(status, pause.since)}{why}; `glowplug resume` ends it.", "yellow")
    if fault := status.orders.fault:
        yield from _grouped([fault], room)
        if status.orders.configuration:
            yield "    The last valid configuration is serving."
    elif not status.sections:
        yield "`warm` is off, so nothing is wanted on nodes." if status.node else "No capability is on."
    for name, section in status.sections.items():
        yield from [""] if room.causes > 1 else []
        yield click.style(name, bold=True)
        lines = list(_section(section, room))
        empty = "no rule wants an image on this node" if status.node else "nothing to do"
        yield from (f"  {line}" for line in lines or [empty])


def _section(section: Section, room: _Room) -> Iterator[str]:
    items = sorted(section.items, key=lambda item: item.ready / item.total if item.total else 1)
    shown = len(items) if len(items) == room.items + 1 else room.items
    yield from _rows(items[:shown], room)
    if rest := items[shown:]:
        ready = sum(item.ready >= item.total for item in rest)
        yield click.style(f"and {len(rest):,} more, {ready:,} of them ready; --json lists all", dim=True)
    yield from _grouped(section.outcomes, room)


def _rows(items: Sequence[StatusRow], room: _Room) -> Iterator[str]:
    counts = [f"{item.ready}/{item.total}" for item in items]
    width = max(map(len, counts), default=0)
    for item, count in zip(items, counts, strict=True):
        row = f"{count:>{width}}  {item.name}"
        has_room = item.detail and _BAR + len(row) + len(item.detail) < room.characters
        detail = click.style(f"  {one_line(item.detail)}", dim=True) if has_room else ""
        yield f"{bar(item.ready, item.total)} {row}{detail}"


def _grouped(outcomes: Iterable[Outcome], room: _Room) -> Iterator[str]:
    by_cause = defaultdict(list)
    for outcome in outcomes:
        by_cause[outcome.state, outcome.reason].append(outcome)
    groups = sorted(by_cause.values(), key=lambda g: (list(_MARKS).index(g[0].state), -len(g), g[0].reason))
    for group in groups[: room.causes]:
        state, reason = group[0].state, group[0].reason
        mark, colour = _MARKS[state]
        subjects = one_line(some(outcome.subject for outcome in group), room.characters - len(reason) - 2)
        yield f"{click.style(f'{mark} {reason}', colour)}  {subjects}"
        messages = list(dict.fromkeys(outcome.message for outcome in group if outcome.message))
        for message in messages[: room.messages if state == "failed" else 1]:
            yield f"    {one_line(message, room.characters - 2)}"
        yield from [f"    → {outcome.fix}" for outcome in group if outcome.fix][:1]
    if rest := groups[room.causes :]:
        yield click.style(f"also {some(group[0].reason for group in rest)}; --json lists all", dim=True)


def _ago(status: Status, at: float | None) -> str:
    return f"{show_duration(status.now - at)} ago" if at else "never"
