"""Works out when each of a pattern's tags was pushed, since registries do not say.

There are three ways to learn of a tag, and each gives it a time:

- A push event has the time of the push.
- A tag that the previous listing lacked was pushed since then, so it counts as pushed now.
- Of any other tag we only know when its image was built. Reading that costs requests, so these tags wait in a
  queue, and each tick reads a few.
"""

import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace

from glowplug.capabilities.warm.images import tag_selection
from glowplug.capabilities.warm.images.resolver import TagDetails
from glowplug.capabilities.warm.images.tag_selection import TagFilter
from glowplug.capabilities.warm.records import KnownTags, Problem, SelectedTag
from glowplug.events.triggers import Push
from glowplug.reconcile.times import is_in_future

MOST_READS = 30  # For one pattern in one tick. Docker Hub counts each read as a pull.
MOST_TAGS = 50_000

_SPARE = 3  # Tags beyond `keep`, to fall back on when one is deleted.
_RECENT_SECONDS = 60


@dataclass
class TagReadings:
    """What a registry said about some tags. A tag that is in none of these fields does not exist."""

    images: dict[str, TagDetails] = field(default_factory=dict)

    artifacts: set[str] = field(default_factory=set)
    """Charts, signatures and the like."""

    failed: set[str] = field(default_factory=set)

    skipped: set[str] = field(default_factory=set)
    """Not asked about, for lack of time or because of a rate limit."""

    problem: Problem | None = None

    def is_unanswered(self, tag: str) -> bool:
        return tag in self.failed or tag in self.skipped

    def exists(self, tag: str) -> bool:
        return tag in self.images or tag in self.artifacts


ReadTags = Callable[[Sequence[str]], TagReadings]


@dataclass(frozen=True)
class TagHistory:
    selected: tuple[SelectedTag, ...]
    known: KnownTags
    problem: Problem | None = None

    def knows(self, tag: str) -> bool:
        return _fingerprint(tag) in self.known.tags.split()


def after_pushes(
    history: TagHistory, pushes: Sequence[Push], read: ReadTags, filters: Sequence[TagFilter], now: float
) -> TagHistory:
    history = _with_usable_times(history, now)
    pushes = [push for push in pushes if _is_allowed(push.tag, filters)]
    readings = read([push.tag for push in pushes])
    known = set(history.known.tags.split())
    selected = {each.tag: each for each in history.selected}

    for push in pushes:
        details = readings.images.get(push.tag)
        if readings.is_unanswered(push.tag):
            details = TagDetails()  # The nodes may reach a registry that we cannot, so we trust the event.
        if details:
            is_new = _fingerprint(push.tag) not in known
            pushed = _push_time(push, history.known.listed if is_new else 0.0)
            if push.tag in selected:
                # A late or repeated event must not move a tag back.
                pushed = max(pushed, selected[push.tag].at)
            selected[push.tag] = SelectedTag(push.tag, pushed, details.built, details.platforms)
        if (details or push.tag in readings.artifacts) and len(known) < MOST_TAGS:
            known.add(_fingerprint(push.tag))

    newest = _newest(selected.values(), filters)
    problem = history.problem
    if problem and problem.reason in (tag_selection.NO_TAG_CHOSEN, tag_selection.ORDER_GUESSED):
        problem = tag_selection.notice_about(newest, filters)
    return TagHistory(newest, replace(history.known, tags=_joined(known)), problem)


def after_listing(
    history: TagHistory, tags: Sequence[str], read: ReadTags, filters: Sequence[TagFilter], now: float
) -> TagHistory:
    """`tags` are all of the repository's tags that match the pattern."""
    if len(tags) > MOST_TAGS:
        message = f"over {MOST_TAGS:,} tags match, so only push events are followed"
        fix = "Narrow the pattern, or delete old tags."
        return replace(history, problem=Problem(tag_selection.TOO_MANY_TAGS, message, fix))

    listing = _Listing(_with_usable_times(history, now), tags, read, filters, now)
    listing.confirm_selected_tags()
    listing.take_new_tags()
    listing.read_queued_tags()
    return listing.result()


class _Listing:
    """Brings a pattern's history up to date with one listing."""

    def __init__(
        self,
        history: TagHistory,
        tags: Sequence[str],
        read: ReadTags,
        filters: Sequence[TagFilter],
        now: float,
    ) -> None:
        self._history = history
        self._read = read
        self._filters = filters
        self._now = now
        self._listed = {_fingerprint(tag): tag for tag in tags}
        self._known = set(history.known.tags.split())
        self._selected = {each.tag: each for each in history.selected}
        self._queue = history.known.unread.split()
        self._reads_left = MOST_READS
        self._unanswered_new: set[str] = set()
        self._is_incomplete = False
        self._problem: Problem | None = None

    def confirm_selected_tags(self) -> None:
        """Drops the selected tags that have been deleted, and reads those that were taken on trust."""
        unlisted = {tag for tag in self._selected if _fingerprint(tag) not in self._listed}
        unread = {tag for tag, selected in self._selected.items() if not selected.platforms}
        to_read = sorted(unlisted | unread)
        readings = self._read(to_read)
        for tag in to_read:
            may_exist = readings.exists(tag) or readings.is_unanswered(tag)
            if tag in unlisted and may_exist:
                self._is_incomplete = True  # A listing can lag behind a push, or be cut short.
            is_deleted = tag in unlisted and not may_exist
            if is_deleted or tag in readings.artifacts:
                del self._selected[tag]
            elif tag in readings.images:
                self._select(tag, self._selected[tag].at, readings.images[tag])

    def take_new_tags(self) -> None:
        """Selects the tags that have appeared since the previous listing, with no push event."""
        if not self._history.known.listed:
            return
        new = self._candidates(self._listed.keys() - self._known)
        if len(new) > MOST_READS:
            # So many at once are more likely an import of old images than a run of releases.
            self._queue = [*map(_fingerprint, new), *self._queue]
            return

        readings = self._read_within_limit(new)
        earlier = list(self._selected.values())
        for tag in new:
            if tag in readings.images:
                details = readings.images[tag]
                self._select(tag, self._time_of_new_tag(details, earlier), details)
            elif readings.is_unanswered(tag):
                self._unanswered_new.add(_fingerprint(tag))

    def read_queued_tags(self) -> None:
        """Reads the next tags in the queue, and ranks them by when they were built."""
        if self._must_read_all_tags():
            all_tags = self._candidates(self._listed.keys() - self._unanswered_new)
            self._queue = [_fingerprint(tag) for tag in all_tags]
        if not self._is_incomplete:
            self._queue = [key for key in self._queue if key in self._listed]

        listed = [self._listed[key] for key in self._queue if key in self._listed]
        batch = listed[: self._reads_left]
        readings = self._read_within_limit(batch)
        for tag, details in readings.images.items():
            if tag not in self._selected:
                self._select(tag, min(details.built, self._now), details)

        asked = {_fingerprint(tag) for tag in batch if tag not in readings.skipped}
        self._queue = [key for key in self._queue if key not in asked]
        # A tag that failed goes to the back, so that it hides no other.
        self._queue += [_fingerprint(tag) for tag in batch if tag in readings.failed]

    def result(self) -> TagHistory:
        known = self._listed.keys() - self._unanswered_new
        if self._is_incomplete:
            known |= self._known  # Otherwise the tags that this listing lacks would pass for new in the next.
        tags = _joined(known)

        listed = self._history.known.listed
        has_changed = tags != self._history.known.tags and not self._unanswered_new
        if has_changed or not listed:
            listed = self._now

        filters = tuple(sorted({str(tag_filter) for tag_filter in self._filters}))
        newest = _newest(self._selected.values(), self._filters)
        return TagHistory(
            newest, KnownTags(listed, tags, " ".join(self._queue), filters), self._notice(newest)
        )

    def _select(self, tag: str, at: float, details: TagDetails) -> None:
        self._selected[tag] = SelectedTag(tag, at, details.built, details.platforms)

    def _candidates(self, fingerprints: Iterable[str]) -> list[str]:
        """The tags among these that are worth reading, with the highest version first."""
        tags = [self._listed[key] for key in fingerprints]
        tags = [tag for tag in tags if tag not in self._selected and _is_allowed(tag, self._filters)]
        return sorted(tags, key=tag_selection.version_order, reverse=True)

    def _read_within_limit(self, tags: Sequence[str]) -> TagReadings:
        readings = self._read(tags)
        # Failures leave room for the queue, or a few broken new tags would hold it up for ever.
        self._reads_left -= len(tags) - len(readings.failed)
        self._problem = self._problem or readings.problem
        return readings

    def _time_of_new_tag(self, details: TagDetails, earlier: Sequence[SelectedTag]) -> float:
        is_old_build = details.built < self._history.known.listed
        if is_old_build:
            return self._now  # Someone has promoted or restored it, so its age says nothing.
        built_later = [selected.at for selected in earlier if selected.built > details.built]
        return min([self._now, *built_later])

    def _must_read_all_tags(self) -> bool:
        known = self._history.known
        if not known.listed:
            return True
        if any(str(tag_filter) not in known.filters for tag_filter in self._filters):
            return True
        lost_a_tag = any(selected.tag not in self._selected for selected in self._history.selected)
        return lost_a_tag and any(map(self._is_short, self._filters))

    def _is_short(self, tag_filter: TagFilter) -> bool:
        return len(tag_filter.accepted(self._selected.values())) < tag_filter.keep

    def _notice(self, newest: Sequence[SelectedTag]) -> Problem | None:
        if not self._queue and not self._unanswered_new:
            return tag_selection.notice_about(newest, self._filters)
        message = "not all of its tags have been read yet, so the choice is a guess"
        if self._problem:
            message += f": {self._problem.message}"
        return Problem(tag_selection.TAGS_UNREAD, message)


def _with_usable_times(history: TagHistory, now: float) -> TagHistory:
    selected = []
    for each in history.selected:
        if is_in_future(each.at, now):
            # A clock was ahead. The tag stays among the newest, but must not outrank later pushes.
            selected.append(replace(each, at=now - _RECENT_SECONDS))
        elif each.at < 0:
            # Format 1 stored a rank, and no time, for a tag whose push it had not seen.
            selected.append(replace(each, at=min(each.built, now)))
        else:
            selected.append(each)
    known = history.known
    if is_in_future(known.listed, now):
        known = replace(known, listed=now - _RECENT_SECONDS)
    return TagHistory(tuple(selected), known, history.problem)


def _push_time(push: Push, not_before: float) -> float:
    """The time in the event, or the event's arrival if that time is absent or cannot be true."""
    if push.at and not_before <= push.at <= push.received:
        return push.at
    return push.received


def _is_allowed(tag: str, filters: Sequence[TagFilter]) -> bool:
    return any(tag_filter.allows(tag) for tag_filter in filters)


def _newest(tags: Iterable[SelectedTag], filters: Sequence[TagFilter]) -> tuple[SelectedTag, ...]:
    return tag_selection.newest(tag_selection.newest_first(tags), filters, _SPARE)


def _fingerprint(tag: str) -> str:
    return f"{zlib.crc32(tag.encode()):08x}"


def _joined(fingerprints: Iterable[str]) -> str:
    return " ".join(sorted(fingerprints))
