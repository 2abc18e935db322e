"""Rules with their images spelt out: from the settings, their sources, patterns and other capabilities."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from glowplug.capabilities.warm.records import ImageSet, Index
from glowplug.capabilities.warm.settings import RuleSettings, WarmSettings
from glowplug.cluster.kinds import Json
from glowplug.cluster.selectors import Selector
from glowplug.reconcile.pushes import matches
from glowplug.registry.reference import ImageRef

_DEFAULT_SHARE = 0.25
_DEFAULT_LEAST = 10


@dataclass(frozen=True, eq=False)
class Rule:
    name: str
    settings: RuleSettings
    images: tuple[str, ...]  # The most important first, which matters when not all fit.
    tolerations: Sequence[Json] | None = None  # None: taints don't matter.

    def cap(self, nodes: int) -> int:
        """How many of its `nodes` may pull at once."""
        if self.settings.max_parallel is None:
            return max(_DEFAULT_LEAST, int(nodes * _DEFAULT_SHARE))
        return max(1, int(self.settings.max_parallel.of(nodes)))


def covers(rule: Rule, ref: ImageRef) -> bool:
    patterns = (wanted for wanted in rule.settings.images if wanted.is_pattern and not ref.digest)
    return str(ref) in rule.images or any(p.name == ref.name and matches(p, ref.tag) for p in patterns)


def spell_out(settings: WarmSettings, index: Index) -> list[Rule]:
    rules = [Rule(each.name, each, tuple(dict.fromkeys(_images(each, index)))) for each in settings.rules]
    rules += map(_from_set, index.sets)
    return [_with_holds(rule, index) for rule in rules] if index.holds else rules


def _images(rule: RuleSettings, index: Index) -> Iterator[str]:
    for ref in rule.images:
        if ref.is_pattern:
            yield from (str(ref.with_tag(pick.tag)) for pick in index.picks.get(str(ref), ())[: rule.keep])
        else:
            yield str(ref)
    for source, images in sorted(index.sourced.items()) if rule.source else ():
        if source.partition("/")[0] == rule.name:
            yield from images


def _from_set(given: ImageSet) -> Rule:
    settings = RuleSettings.model_construct(
        name=given.name, nodes=Selector.parse(given.nodes), pull_secrets=given.pull_secrets
    )
    images = dict.fromkeys(str(ImageRef.parse(image)) for image in given.images)
    return Rule(given.name, settings, tuple(images), given.tolerations)


def _with_holds(rule: Rule, index: Index) -> Rule:
    """A held tag stays wanted; if it has moved since, so does the digest that it named."""
    held = []
    for hold in index.holds.values():
        ref, target = ImageRef.parse(hold.ref), index.targets.get(hold.ref)
        if covers(rule, ref):
            has_moved = hold.digest and target and target.digest != hold.digest
            held += [hold.ref, str(ref.with_digest(hold.digest))] if has_moved else [hold.ref]
    return Rule(rule.name, rule.settings, tuple(dict.fromkeys([*held, *rule.images])), rule.tolerations)
