"""Works out when each of a pattern's tags was pushed, since registries do not say.

There are three ways to learn of a tag, and each gives it a time:

- A push event has the time of the push.
- A tag that the previous listing lacked was pushed since then, so it counts as pushed now. If it is a
  new build, it still goes behind the later builds.
- Of any other tag we only know when its image was built. Reading that costs requests, so these tags wait in a
  queue, and each tick reads a few.
"""

import zlib
from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from glowplug.capabilities.warm.images import tag_selection
from glowplug.capabilities.warm.images.resolver import TagDetails
from glowplug.capabilities.warm.images.tag_readings import ReadTags, TagReadings
from glowplug.capabilities.warm.images.tag_selection import TagFilter
from glowplug.capabilities.warm.records import CandidateTag, KnownTags, Problem
from glowplug.events.triggers import Push
from glowplug.reconcile.times import is_in_future

MOST_READS = 30  # For one pattern in one tick. Docker Hub counts each read as a pull.
MOST_TAGS = 50_000

_SPARE = 3  # Tags beyond `keep`, to fall back on when one is deleted.
_RECENT_SECONDS = 60
_OLD_BUILD_SECONDS = 3600
_MOMENT_SECONDS = 0.001


class TagHistory(Struct, frozen=True):
    candidates: tuple[CandidateTag, ...]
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
    candidates = {each.tag: each for each in history.candidates}

    for push in pushes:
        details = readings.images.get(push.tag)
        if readings.is_unanswered(push.tag):
            details = TagDetails()  # The nodes may reach a registry that we cannot, so we trust the event.
        if details:
            is_new = _fingerprint(push.tag) not in known
            pushed = _push_time(push, history.known.listed_at if is_new else 0.0)
            if push.tag in candidates:
                # A late or repeated event must not move a tag back.
                pushed = max(pushed, candidates[push.tag].at)
            candidates[push.tag] = CandidateTag(push.tag, pushed, details.built, details.platforms)
        if (details or push.tag in readings.artifacts) and len(known) < MOST_TAGS:
            known.add(_fingerprint(push.tag))

    newest = _newest(candidates.values(), filters)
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
    listing.confirm_candidates()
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
        self._listed_tags = {_fingerprint(tag): tag for tag in tags}
        self._known = set(history.known.tags.split())
        self._candidates = {each.tag: each for each in history.candidates}
        self._queue = history.known.unread.split()
        self._reads_left = MOST_READS
        self._unanswered_new: set[str] = set()
        self._is_incomplete = False
        self._problem: Problem | None = None

    def confirm_candidates(self) -> None:
        """Drops the candidates that have been deleted, and reads those that were taken on trust."""
        unlisted = {tag for tag in self._candidates if _fingerprint(tag) not in self._listed_tags}
        unread = {tag for tag, candidate in self._candidates.items() if not candidate.platforms}
        to_read = sorted(unlisted | unread)
        readings = self._read(to_read)
        for tag in to_read:
            may_exist = readings.exists(tag) or readings.is_unanswered(tag)
            if tag in unlisted and may_exist:
                self._is_incomplete = True  # A listing can lag behind a push, or be cut short.
            is_deleted = tag in unlisted and not may_exist
            if is_deleted or tag in readings.artifacts:
                del self._candidates[tag]
            elif tag in readings.images:
                self._put_candidate(tag, self._candidates[tag].at, readings.images[tag])

    def take_new_tags(self) -> None:
        """Makes candidates of the tags that have appeared since the previous listing, with no push event."""
        if not self._history.known.listed_at:
            return
        new = self._worth_reading(self._listed_tags.keys() - self._known)
        if len(new) > MOST_READS:
            # So many at once are more likely old images from another registry than a run of releases.
            self._queue = [*map(_fingerprint, new), *self._queue]
            return

        readings = self._read_within_limit(new)
        former_candidates = list(self._candidates.values())
        for tag in new:
            if tag in readings.images:
                details = readings.images[tag]
                self._put_candidate(tag, self._time_of_new_tag(details, former_candidates), details)
            elif readings.is_unanswered(tag):
                self._unanswered_new.add(_fingerprint(tag))

    def read_queued_tags(self) -> None:
        """Reads the next tags in the queue, and ranks them by when they were built."""
        if self._must_read_all_tags():
            all_tags = self._worth_reading(self._listed_tags.keys() - self._unanswered_new)
            self._queue = [_fingerprint(tag) for tag in all_tags]
        if not self._is_incomplete:
            self._queue = [key for key in self._queue if key in self._listed_tags]

        queued = [self._listed_tags[key] for key in self._queue if key in self._listed_tags]
        batch = queued[: self._reads_left]
        readings = self._read_within_limit(batch)
        for tag, details in readings.images.items():
            if tag not in self._candidates:
                self._put_candidate(tag, min(details.built, self._now), details)

        asked = {_fingerprint(tag) for tag in batch if tag not in readings.skipped}
        self._queue = [key for key in self._queue if key not in asked]
        # A tag that failed goes to the back, so that it hides no other.
        self._queue += [_fingerprint(tag) for tag in batch if tag in readings.failed]

    def result(self) -> TagHistory:
        known = self._listed_tags.keys() - self._unanswered_new
        if self._is_incomplete:
            known |= self._known  # Otherwise the tags that this listing lacks would pass for new in the next.
        tags = _joined(known)

        listed_at = self._history.known.listed_at
        has_changed = tags != self._history.known.tags and not self._unanswered_new
        if has_changed or not listed_at:
            listed_at = self._now

        filters = tuple(sorted({str(tag_filter) for tag_filter in self._filters}))
        newest = _newest(self._candidates.values(), self._filters)
        return TagHistory(
            newest, KnownTags(listed_at, tags, " ".join(self._queue), filters), self._notice(newest)
        )

    def _put_candidate(self, tag: str, at: float, details: TagDetails) -> None:
        self._candidates[tag] = CandidateTag(tag, at, details.built, details.platforms)

    def _worth_reading(self, fingerprints: Iterable[str]) -> list[str]:
        """The tags among these that are worth reading, with the highest version first."""
        tags = [self._listed_tags[key] for key in fingerprints]
        tags = [tag for tag in tags if tag not in self._candidates and _is_allowed(tag, self._filters)]
        return sorted(tags, key=tag_selection.version_order, reverse=True)

    def _read_within_limit(self, tags: Sequence[str]) -> TagReadings:
        readings = self._read(tags)
        # Failures leave room for the queue, or a few broken new tags would hold it up for ever.
        self._reads_left -= len(tags) - len(readings.failed)
        self._problem = self._problem or readings.problem
        return readings

    def _time_of_new_tag(self, details: TagDetails, candidates: Sequence[CandidateTag]) -> float:
        """Guesses when a tag was pushed, given that its event was lost."""
        if self._is_old_build(details):
            return self._now  # Someone has promoted or restored it, so its age says nothing.

        # New builds are pushed in the order that they are built, so it came before every later build.
        pushed_at = self._now
        for candidate in candidates:
            if candidate.built > details.built:
                pushed_at = min(pushed_at, candidate.at - _MOMENT_SECONDS)
        return pushed_at

    def _is_old_build(self, details: TagDetails) -> bool:
        predates_listing = details.built < self._history.known.listed_at
        # While every event arrives, no listing has anything new to store, and `listed_at` can be weeks old.
        predates_last_hour = details.built < self._now - _OLD_BUILD_SECONDS
        return predates_listing or predates_last_hour

    def _must_read_all_tags(self) -> bool:
        known = self._history.known
        if not known.listed_at:
            return True
        if any(str(tag_filter) not in known.filters for tag_filter in self._filters):
            return True
        lost_a_tag = any(each.tag not in self._candidates for each in self._history.candidates)
        return lost_a_tag and any(map(self._is_short, self._filters))

    def _is_short(self, tag_filter: TagFilter) -> bool:
        return len(tag_filter.accepted(self._candidates.values())) < tag_filter.keep

    def _notice(self, newest: Sequence[CandidateTag]) -> Problem | None:
        if not self._queue and not self._unanswered_new:
            return tag_selection.notice_about(newest, self._filters)
        message = "not all of its tags have been read yet, so the choice is a guess"
        if self._problem:
            message += f": {self._problem.message}"
        return Problem(tag_selection.TAGS_UNREAD, message)


def _with_usable_times(history: TagHistory, now: float) -> TagHistory:
    candidates = []
    for each in history.candidates:
        if is_in_future(each.at, now):
            # A clock was ahead. The tag stays among the newest, but must not outrank later pushes.
            candidates.append(replace(each, at=now - _RECENT_SECONDS))
        elif each.at < 0:
            # Format 1 stored a rank, and no time, for a tag whose push it had not seen.
            candidates.append(replace(each, at=min(each.built, now)))
        else:
            candidates.append(each)
    known = history.known
    if is_in_future(known.listed_at, now):
        known = replace(known, listed_at=now - _RECENT_SECONDS)
    return TagHistory(tuple(candidates), known, history.problem)


def _push_time(push: Push, not_before: float) -> float:
    """The time in the event, or the event's arrival if that time is absent or cannot be true."""
    if push.at and not_before <= push.at <= push.received:
        return push.at
    return push.received


def _is_allowed(tag: str, filters: Sequence[TagFilter]) -> bool:
    return any(tag_filter.allows(tag) for tag_filter in filters)


def _newest(tags: Iterable[CandidateTag], filters: Sequence[TagFilter]) -> tuple[CandidateTag, ...]:
    return tag_selection.newest(tag_selection.newest_first(tags), filters, _SPARE)


def _fingerprint(tag: str) -> str:
    return f"{zlib.crc32(tag.encode()):08x}"


def _joined(fingerprints: Iterable[str]) -> str:
    return " ".join(sorted(fingerprints))
