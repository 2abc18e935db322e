"""Decides which references and patterns a pass checks, and in which order."""

import math
from collections.abc import Iterable, Sequence
from random import Random

from msgspec.structs import replace

from glowplug.capabilities.warm.images.index import Indexer
from glowplug.events.triggers import Push
from glowplug.reconcile.pushes import is_about
from glowplug.registry.reference import ImageRef

_SAMPLE_SIZE = 100


def pushes_about(subjects: Iterable[str], pushes: Sequence[Push]) -> dict[str, list[Push]]:
    """For each reference or pattern that was pushed to, its pushes in their order."""
    found: dict[str, list[Push]] = {}
    repositories = {push.repository for push in pushes}
    for subject in subjects if pushes else ():
        # Parsing every one of thousands of references would slow down the answer to a push.
        if not any(repository in subject for repository in repositories):
            continue
        ref = ImageRef.parse(subject, patterns=True)
        matching = [push for push in pushes if is_about(push, ref)]
        if matching:
            found[subject] = matching
    return found


def note_node_platforms(indexer: Indexer, sees_all_nodes: bool) -> list[str]:
    """Stores the platforms that patterns choose tags for. Returns the patterns that have a new one."""
    stored = indexer.index.node_platforms
    node_platforms = {}
    patterns: list[str] = []
    for demand in indexer.demands:
        if not demand.patterns:
            continue
        before = set(stored.get(demand.owner, ()))
        current = indexer.node_platforms.get(demand.placement, set())
        if current - before:
            patterns += demand.patterns
        # A node pool that is scaled to zero keeps its platforms, so that its tags are right when it returns.
        if not sees_all_nodes or not current:
            current = current | before
        if current:
            node_platforms[demand.owner] = tuple(sorted(current))
    if node_platforms != stored:
        indexer.set_index(replace(indexer.index, node_platforms=node_platforms))
    return patterns


def check_pushed(indexer: Indexer, pushes: Sequence[Push], requests: Sequence[Push]) -> list[Push]:
    """Checks what was pushed, and what `glowplug warm` asked for. Returns the pushes that had to wait."""
    by_pattern = pushes_about(indexer.wanted.patterns, pushes)
    for pattern, requested in pushes_about(indexer.wanted.patterns, requests).items():
        # A request for a tag that is new to us stands in for its lost push. One for an old tag does not.
        history = indexer.tracker(pattern).history
        by_pattern.setdefault(pattern, [])
        by_pattern[pattern] += [push for push in requested if not history.knows(push.tag)]
    if by_pattern:
        indexer.take_pushes(by_pattern)

    by_ref = pushes_about(indexer.wanted.images, [*pushes, *requests])
    indexer.check_now({ref: about[-1] for ref, about in by_ref.items()})

    waiting = []
    for about in pushes_about(indexer.postponed_in_this_pass, pushes).values():
        waiting += about
    return waiting


def check_due(indexer: Indexer, patterns: Sequence[str], has_triggers: bool, has_tick: bool) -> None:
    """Checks what is not known yet. An invocation that has a tick also checks what was postponed."""
    postponed = set(indexer.index.postponed)
    subjects = [*patterns, *_unknown(indexer)]
    # A measurement that failed is tried again on a trigger, and not in every pass of a rollout.
    subjects += _unmeasured(indexer, indexer.wanted.images if has_triggers else postponed)
    if has_tick:
        subjects += [subject for subject in _all_subjects(indexer) if subject in postponed]
    indexer.check(subjects)
    check_unknown(indexer)


def check_round(indexer: Indexer, patterns: Sequence[str], chance: Random) -> None:
    """A tick checks the rules' subjects, and some of the workloads' images. That is a round.

    It may take many passes and several invocations.
    """
    subjects = _subjects_of_round(indexer, chance)
    if _is_round_under_way(indexer):
        # A requeued tick looks like a new one. If it started a new round, the work would never end.
        check_due(indexer, patterns, has_triggers=True, has_tick=True)
        # Any time that is left goes to the other subjects, but the round does not wait for them.
        indexer.check(subjects, postpone=False)
    else:
        indexer.check([*patterns, *_unknown(indexer), *subjects])
    check_unknown(indexer)


def _subjects_of_round(indexer: Indexer, chance: Random) -> list[str]:
    """A cluster may run thousands of images. Push events tell when their tags move, so a sample will do."""
    named = []
    troubled = []
    others = []
    for subject in _all_subjects(indexer):
        resolved = indexer.index.images.get(subject)
        if resolved is None or not indexer.wanted.is_automatic(subject):
            named.append(subject)
        elif resolved.problem:
            troubled.append(subject)
        else:
            others.append(subject)

    def sample(refs: list[str]) -> list[str]:
        return chance.sample(refs, min(len(refs), _SAMPLE_SIZE))

    return named + sample(others) + sample(troubled)


def _is_round_under_way(indexer: Indexer) -> bool:
    postponed_by_earlier_passes = set(indexer.index.postponed) - indexer.postponed_in_this_pass
    return any(subject in indexer.wanted for subject in postponed_by_earlier_passes)


def check_unknown(indexer: Indexer) -> None:
    """A check can make more images wanted: the tags that a pattern keeps, or a pinned digest."""
    indexer.check(_unknown(indexer))


def _unknown(indexer: Indexer) -> list[str]:
    patterns = [pattern for pattern in indexer.wanted.patterns if pattern not in indexer.index.tags]
    images = [ref for ref in indexer.wanted.images if ref not in indexer.index.images]
    return patterns + images


def _unmeasured(indexer: Indexer, refs: Iterable[str]) -> list[str]:
    unmeasured = []
    for ref in refs:
        resolved = indexer.index.images.get(ref)
        if ref not in indexer.wanted.images or resolved is None or resolved.problem:
            continue
        if indexer.platforms_for(ref).difference(resolved.platforms):
            unmeasured.append(ref)
    return unmeasured


def _all_subjects(indexer: Indexer) -> list[str]:
    """Those that a rate limit has kept waiting longest come first, so that none is always left out."""
    throttled = indexer.index.throttled
    subjects = [*indexer.wanted.patterns, *indexer.wanted.images]
    return sorted(subjects, key=lambda subject: throttled.get(subject, math.inf))
