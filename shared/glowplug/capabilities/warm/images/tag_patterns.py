"""Which of a pattern's tags are the newest. A registry's list has no useful order, and no push times."""

import math
import re
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from glowplug.capabilities.warm.records import KnownTags, Problem, SelectedTag
from glowplug.events.triggers import Push

MOST_LOOKS = 30  # For each pattern in a tick: a look reads a manifest, which Docker Hub counts as a pull.
MOST_TAGS = 50_000

_SPARE = 3  # Beyond `keep`, to fall back on when a tag is deleted.
_HASH = re.compile(r"(?=[0-9]*[a-f])[0-9a-f]{7,}")
_STEP = 0.001

Found = dict[str, float | None]
"""For each tag that exists, when its image was built; None if it is a chart, a signature or the like."""

Look = Callable[[Sequence[str]], Found]


@dataclass(frozen=True)
class TagHistory:
    picks: tuple[SelectedTag, ...]
    seen: KnownTags
    fault: Problem | None = None

    def knows(self, tag: str) -> bool:
        return _mark(tag) in self.seen.tags.split()


def after_pushes(memory: TagHistory, pushes: Sequence[Push], look: Look, keep: int) -> TagHistory:
    built, marks = look([push.tag for push in pushes]), set(memory.seen.tags.split())
    picks = memory.picks
    for push in pushes:
        if (when := built.get(push.tag)) is not None:
            at = min(push.at or push.received, push.received)
            at = at if _mark(push.tag) in marks else max(at, memory.seen.listed)
            if all(pick.tag != push.tag or pick.at < at for pick in picks):
                others = (_dated(pick, at, push.received) for pick in picks if pick.tag != push.tag)
                picks = _newest([SelectedTag(push.tag, at, when), *others], keep)
        if push.tag in built and len(marks) < MOST_TAGS:
            marks.add(_mark(push.tag))
    fault = None if picks and memory.fault and memory.fault.reason == "NoTagChosen" else memory.fault
    return TagHistory(picks, replace(memory.seen, tags=" ".join(sorted(marks))), fault)


def _dated(pick: SelectedTag, at: float, now: float) -> SelectedTag:
    """A guess has no time of its own, but one that was built after a push was pushed after it too."""
    return replace(pick, at=pick.built) if pick.at <= 0 and at < pick.built <= now else pick


def after_listing(memory: TagHistory, tags: Sequence[str], look: Look, keep: int, now: float) -> TagHistory:
    """`tags` are all that match. One that the last listing lacked has been pushed since."""
    if len(tags) > MOST_TAGS:
        message = f"over {MOST_TAGS:,} tags match, so only push events are followed"
        return replace(
            memory, fault=Problem("TooManyTags", message, "Narrow the pattern, or delete old tags.")
        )
    listed, marks = set(tags), set(memory.seen.tags.split())
    unlisted = [pick.tag for pick in memory.picks if pick.tag not in listed]
    overlooked = look(unlisted)  # A listing can lag behind a push, or be cut short.
    listed |= set(overlooked)
    picks = [pick for pick in memory.picks if pick.tag in listed]
    picked = {pick.tag for pick in picks}
    new = sorted((tag for tag in listed - picked if _mark(tag) not in marks), key=_natural, reverse=True)
    postponed: Sequence[str] = ()
    if memory.seen.listed:
        postponed = new[MOST_LOOKS:]
        picks = _with_new(picks, look(new[:MOST_LOOKS]), memory.seen, now)
    if (
        len(picks) < keep and (keep > memory.seen.keep or len(picks) < len(memory.picks))
    ) or not memory.seen.listed:
        picks = _with_guesses(picks, listed - {pick.tag for pick in picks}, look, now)
    # What a faulty listing lacks is not forgotten, or it would pass for new in the next.
    remembered = marks if overlooked else set()
    known = " ".join(sorted(remembered | {_mark(tag) for tag in listed.difference(postponed)}))
    is_same = known == memory.seen.tags and memory.seen.listed
    seen = KnownTags(memory.seen.listed if is_same or postponed else now, known, keep, bool(postponed))
    return TagHistory(_newest(picks, keep), seen, None if picks else _why_none(len(listed)))


def _with_new(picks: list[SelectedTag], found: Found, seen: KnownTags, now: float) -> list[SelectedTag]:
    """A tag whose push was lost counts as the newest, unless it is a fresh build and others are fresher.

    Tags that came in bulk are looked at over several ticks, and only their age can rank those.
    """
    known = list(picks)
    for place, (tag, built) in enumerate(_by_age(found)):
        fresher = [pick.at for pick in known if pick.built > built >= seen.listed]
        if seen.is_behind:
            fresher = [pick.at for pick in known if (pick.built, _natural(pick.tag)) > (built, _natural(tag))]
        picks = [*picks, SelectedTag(tag, min([now, *fresher]) - _STEP * (place + 1), built)]
    return picks


def _with_guesses(picks: list[SelectedTag], tags: set[str], look: Look, now: float) -> list[SelectedTag]:
    """For tags with no history. They rank below the picks, but for those that were built after one."""
    if len(tags) > MOST_LOOKS:
        tags = {tag for tag in tags if not _HASH.search(tag)}
    found = _by_age(look(sorted(tags, key=_natural, reverse=True)[:MOST_LOOKS]))
    oldest, below = min((pick.built for pick in picks), default=math.inf), min([0.0, *(p.at for p in picks)])
    fresh: Found = {tag: built for tag, built in found if built > oldest > 0}
    old = [
        SelectedTag(tag, below - _STEP * (n + 1), built)
        for n, (tag, built) in enumerate(found)
        if tag not in fresh
    ]
    return [*_with_new(picks, fresh, KnownTags(is_behind=True), now), *old]


def _why_none(count: int) -> Problem:
    if count > MOST_LOOKS:
        return Problem("NoTagChosen", "its tags have no order to go by; the next that is pushed is warmed")
    return Problem("NoTagChosen", "no image has such a tag yet")


def _by_age(found: Found) -> list[tuple[str, float]]:
    images = [(tag, built) for tag, built in found.items() if built is not None]
    return sorted(images, key=lambda image: (image[1], _natural(image[0])), reverse=True)


def _newest(picks: Iterable[SelectedTag], keep: int) -> tuple[SelectedTag, ...]:
    return tuple(sorted(picks, key=lambda pick: -pick.at)[: keep + _SPARE])


def _natural(tag: str) -> list[tuple[int, int, str]]:
    """v1.10 comes after v1.9, and v2 after v2-rc1."""
    parts = re.findall(r"\d+|\D+", tag)
    return [*((2, int(p), p) if p.isdigit() else (0 if p[0] == "-" else 2, -1, p) for p in parts), (1, 0, "")]


def _mark(tag: str) -> str:
    return f"{zlib.crc32(tag.encode()):08x}"
