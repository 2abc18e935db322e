"""Brings the index up to date with some news, by reading sources and asking registries."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from glowplug.capabilities.warm.demand import requests, sources
from glowplug.capabilities.warm.demand.collect import all_demands, covers
from glowplug.capabilities.warm.images.resolver import Resolver
from glowplug.capabilities.warm.images.tag_tracker import TagTracker
from glowplug.capabilities.warm.records import (
    ImageSet,
    Index,
    KnownTags,
    Pin,
    Problem,
    ResolvedImage,
    known_tags_name,
)
from glowplug.capabilities.warm.settings import WarmSettings
from glowplug.cluster.errors import ClusterUnavailable
from glowplug.errors import GlowplugError
from glowplug.events.triggers import Change, Push, Tick, Trigger
from glowplug.parallel import each
from glowplug.reconcile.context import Context
from glowplug.reconcile.demand import Demand
from glowplug.reconcile.pushes import is_about
from glowplug.reconcile.records import Record
from glowplug.registry.errors import NotAnImage, NotFound
from glowplug.registry.reference import ImageRef, is_digest

FED = "imageSets"  # Where the index keeps what is wrong with other capabilities' images.


class SecretWait:
    """A pull that started just before its Secret was written would fail, and then back off."""

    def __init__(self) -> None:
        self._since: float | None = None

    def owners(self, demands: Sequence[Demand], now: float) -> list[str]:
        """The owners of the Demands that are still worth waiting for."""
        pending = [demand.owner for demand in demands if demand.credentials.are_pending]
        if pending and self._since is None:
            self._since = now
        return pending if self._since is not None and now - self._since < 8 else []


class Indexer:
    def __init__(self, ctx: Context, settings: WarmSettings, index: Index, news: Sequence[Trigger]) -> None:
        self.index = index
        self.seen: list[tuple[Record[KnownTags], KnownTags]] = []  # To store, once the index is.
        self.resolver = Resolver(ctx)
        self.awaiting_secrets: list[str] = []
        self._ctx = ctx
        self._settings = settings
        self._is_tick = Tick() in news
        self._pushes = [trigger for trigger in news if isinstance(trigger, Push)]
        self._changed = {trigger.resource for trigger in news if isinstance(trigger, Change)}

    @property
    def rules(self) -> list[Demand]:
        return all_demands(self._settings, self.index)

    def secrets(self) -> dict[str, list[str]]:
        """For each wanted reference, the pull Secrets of the rules that want it."""
        found: dict[str, list[str]] = {}
        for rule in self.rules:
            for ref in rule.images:
                found.setdefault(ref, []).extend(rule.credentials.pull_secrets)
        return found

    def update(self) -> None:
        before = self.index.targets
        self._read_sources()
        asked = self._read_requests()
        self._follow_patterns([hold.ref for hold in asked.values()])
        pushed = [
            Push(r.host, r.repository, r.tag, r.digest)
            for r in (ImageRef.parse(h.ref) for h in asked.values())
        ]
        self._pushes += [replace(push, received=self._ctx.clock()) for push in pushed]
        self.check(list(self.secrets()) if self._is_tick else ())
        answers = {key: Pin(hold.ref, self._digest(hold.ref)) for key, hold in asked.items()}
        self.index = replace(self.index, holds=self.index.holds | answers)
        self._pushes = []
        # A tag that has moved is most likely wanted on the platforms that it was before.
        self.measure((ref, platform) for ref, target in before.items() for platform in target.platforms)

    def check(self, refs: Collection[str]) -> None:
        """Asks for the digests of `refs`, of what was pushed and of what is new. Forgets what is unwanted."""
        wanted, known = self.secrets(), self.index.targets

        def check_one(ref: str) -> ResolvedImage:
            return self._checked(ImageRef.parse(ref), known.get(ref, ResolvedImage()), wanted[ref])

        due = [ref for ref in wanted if ref in refs or ref not in known or self._push_of(ImageRef.parse(ref))]
        targets = known | dict(zip(due, each(check_one, due), strict=True))
        self.index = replace(self.index, targets={ref: targets[ref] for ref in sorted(wanted)})
        if self.index.holds and self.secrets().keys() != wanted.keys():
            self.check(())  # A held tag has moved, so the digest that it named is wanted too.

    def measure(self, platforms: Iterable[tuple[str, str]]) -> None:
        """Learns the content of each (reference, platform) that is not known yet."""
        targets, secrets = dict(self.index.targets), self.secrets()
        missing: dict[str, list[str]] = {}
        for ref, platform in platforms:
            if (target := targets.get(ref)) and not target.fault and platform not in target.platforms:
                missing.setdefault(ref, []).append(platform)

        def measure_one(ref: str) -> None:
            target = targets[ref]
            pinned = ImageRef.parse(ref).with_digest(target.digest)
            with suppress(GlowplugError):  # It is pulled without knowing its size, and asked for again later.
                try:
                    found = {name: self.resolver.content(pinned, name, secrets[ref]) for name in missing[ref]}
                    targets[ref] = replace(target, platforms=target.platforms | found)
                except NotAnImage as error:
                    targets[ref] = replace(target, fault=Problem.of(error))

        each(measure_one, missing)
        self.index = replace(self.index, targets=targets)

    def _digest(self, ref: str) -> str:
        target = self.index.targets.get(ref)
        return target.digest if target and not target.fault else ""

    def _push_of(self, ref: ImageRef) -> Push | None:
        return next((push for push in reversed(self._pushes) if is_about(push, ref)), None)

    def _checked(self, ref: ImageRef, known: ResolvedImage, secrets: Sequence[str]) -> ResolvedImage:
        push = self._push_of(ref)
        pushed, former = push.received if push else 0.0, known.size or known.former_size
        moved = ResolvedImage(ref.digest, known.generation + 1, pushed, former_size=former)
        try:
            digest = self.resolver.digest(ref, secrets)
        except ClusterUnavailable:
            raise
        except NotFound as error:
            return replace(known, fault=Problem.of(error), unchecked=0.0)
        except GlowplugError as error:
            if known.is_missing and not push:
                return known
            # The nodes may reach a registry that we cannot, so an event's word has to do.
            told = push.digest if push and is_digest(push.digest) else ""
            is_news = push and not ref.digest and (told != known.digest if told else pushed > known.pushed)
            target = (
                replace(moved, digest=told) if is_news else replace(known, digest=ref.digest or known.digest)
            )
            return replace(
                target, fault=Problem.of(error), unchecked=known.unchecked or round(self._ctx.clock())
            )
        if digest != known.digest:
            return replace(moved, digest=digest)
        is_no_image = known.fault and known.fault.reason == NotAnImage.reason
        return known if is_no_image else replace(known, fault=None, unchecked=0.0)

    def _note(self, key: str, fault: Problem | None) -> None:
        others = {name: each for name, each in self.index.faults.items() if name != key}
        self.index = replace(self.index, faults=others | ({key: fault} if fault else {}))

    def _read_sources(self) -> None:
        every = [source for rule in self._settings.rules for source in sources.sources_of(rule)]
        due = [source for source in every if self._is_tick or source.query.kind.plural in self._changed]
        sourced = dict(self.index.sourced)
        for source, (images, fault) in zip(due, each(lambda s: sources.read(self._ctx, s), due), strict=True):
            self._note(source.key, fault)
            sourced |= {} if images is None else {source.key: images}
        keys = {source.key for source in every}
        kept = {FED, *keys, *(str(ref) for rule in self._settings.rules for ref in rule.images)}
        self.index = replace(
            self.index,
            sourced={key: images for key, images in sourced.items() if key in keys},
            faults={key: fault for key, fault in self.index.faults.items() if key in kept},
        )
        if self._is_tick:
            try:
                self._read_demands()
                self._note(FED, None)
            except GlowplugError as error:
                self._note(FED, Problem.of(error))

    def _read_demands(self) -> None:
        demands = self._ctx.demands()
        self.awaiting_secrets = self._ctx.cache.get(SecretWait).owners(demands, self._ctx.clock())
        if not self.awaiting_secrets:
            self.index = replace(self.index, sets=tuple(map(ImageSet.of, demands)))

    def _read_requests(self) -> dict[str, Pin]:
        """Drops the holds that have ended, and returns the new ones."""
        if not self._is_tick and "configmaps" not in self._changed:
            return {}
        rules, holds = self.rules, self.index.holds
        open_ = {
            k: r for k, r in requests.read(self._ctx).items() if any(covers(rule, r.ref) for rule in rules)
        }
        new = {key: Pin(str(request.ref)) for key, request in open_.items() if key not in holds}
        self.index = replace(self.index, holds={key: holds[key] for key in holds if key in open_} | new)
        return new

    def _follow_patterns(self, asked: Sequence[str]) -> None:
        users: dict[ImageRef, list[Demand]] = {}
        for rule in self.rules:
            for ref in (ImageRef.parse(text, patterns=True) for text in rule.patterns):
                if ref.is_pattern:
                    users.setdefault(ref, []).append(rule)
        follower = TagTracker(self._ctx, self.resolver, self.index, self._pushes, asked, self._is_tick)
        picks = {str(ref): self.index.picks[str(ref)] for ref in users if str(ref) in self.index.picks}
        for ref, found in zip(users, each(lambda ref: follower.follow(ref, users[ref]), users), strict=True):
            if found:
                record, memory = found
                picks[str(ref)] = memory.picks
                self.seen.append((record, memory.seen))
                self._note(str(ref), memory.fault)
        self.index = replace(self.index, picks=picks)
        if self._is_tick:
            names = {known_tags_name(str(ref)) for ref in users}
            self.seen += [
                (record, KnownTags()) for name, record in follower.stored.items() if name not in names
            ]
