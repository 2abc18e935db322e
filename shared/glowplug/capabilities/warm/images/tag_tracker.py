"""Follows tag patterns: reads what `patterns` needs to choose, from the registry and from our records."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from glowplug.capabilities.warm.images.resolver import Resolver
from glowplug.capabilities.warm.images.tag_patterns import Found, TagHistory, after_listing, after_pushes
from glowplug.capabilities.warm.records import KNOWN_TAGS, Index, KnownTags, Problem, known_tags_name
from glowplug.cluster.errors import ClusterUnavailable
from glowplug.errors import GlowplugError
from glowplug.events.triggers import Push
from glowplug.parallel import each
from glowplug.reconcile.context import Context
from glowplug.reconcile.demand import Demand
from glowplug.reconcile.pushes import is_about, matches
from glowplug.reconcile.records import Record
from glowplug.registry.errors import NotAnImage, NotFound
from glowplug.registry.reference import ImageRef

_WIDTH = 4


class TagTracker:
    def __init__(
        self,
        ctx: Context,
        resolver: Resolver,
        index: Index,
        pushes: Sequence[Push],
        asked: Sequence[str],
        is_tick: bool,
    ) -> None:
        self.stored = KNOWN_TAGS.read_all(ctx) if is_tick else {}
        self._ctx, self._asker, self._index = ctx, resolver, index
        self._pushes, self._is_tick = pushes, is_tick
        self._asked = [
            Push(r.host, r.repository, r.tag, received=ctx.clock()) for r in map(ImageRef.parse, asked)
        ]

    def follow(
        self, pattern: ImageRef, rules: Sequence[Demand]
    ) -> tuple[Record[KnownTags], TagHistory] | None:
        """None if the news is not about this pattern."""
        pushes = [push for push in self._pushes if is_about(push, pattern)]
        asked = [push for push in self._asked if is_about(push, pattern)]
        if not (pushes or asked or self._is_tick):
            return None
        key, ctx = str(pattern), self._ctx
        if self._is_tick:
            record = self.stored.get(known_tags_name(key)) or KNOWN_TAGS.empty(
                ctx.namespace, known_tags_name(key)
            )
        else:
            record = KNOWN_TAGS.read(ctx, known_tags_name(key))
        seen = record.value if key in self._index.picks else KnownTags()
        memory = TagHistory(self._index.picks.get(key, ()), seen, self._index.faults.get(key))
        keep = max(rule.policy.keep for rule in rules)
        secrets = [name for rule in rules for name in rule.credentials.pull_secrets]
        # A request for a tag that is new to us stands for its lost push; one for an old tag does not.
        pushes += [push for push in asked if not memory.knows(push.tag)]
        if pushes:
            memory = after_pushes(memory, pushes, partial(self._look, pattern, secrets, True), keep)
        return record, self._listed(pattern, secrets, memory, keep) if self._is_tick else memory

    def _listed(self, pattern: ImageRef, secrets: Sequence[str], memory: TagHistory, keep: int) -> TagHistory:
        now = self._ctx.clock()
        try:
            try:
                tags = [tag for tag in self._asker.tags(pattern, secrets) if matches(pattern, tag)]
            except NotFound:  # Most registries make a repository on its first push.
                tags = []
            return after_listing(memory, tags, partial(self._look, pattern, secrets, False), keep, now)
        except ClusterUnavailable:
            raise
        except GlowplugError as error:
            return replace(memory, fault=Problem.of(error))

    def _look(self, pattern: ImageRef, secrets: Sequence[str], trust: bool, tags: Sequence[str]) -> Found:
        """With `trust`, a tag that cannot be checked is taken for an image."""

        def look(tag: str) -> Found:
            try:
                return {tag: self._asker.built(pattern.with_tag(tag), secrets)}
            except NotFound:
                return {}
            except NotAnImage:
                return {tag: None}
            except GlowplugError:
                if not trust:
                    raise
                return {tag: 0.0}

        return {tag: built for found in each(look, tags, _WIDTH) for tag, built in found.items()}
