"""The Demand of a `warm` rule in the configuration."""

from collections.abc import Iterator

from glowplug.capabilities.warm.demand.sources import sources_of
from glowplug.capabilities.warm.records import Index
from glowplug.capabilities.warm.settings import RuleSettings
from glowplug.reconcile.demand import Credentials, Demand, Placement, Policy


def demand_of(rule: RuleSettings, index: Index) -> Demand:
    policy = Policy(
        max_parallel=rule.max_parallel,
        max_bytes=rule.max_bytes,
        timeout=rule.timeout,
        refresh=rule.refresh,
        hold_gate=rule.hold_gate,
        label=rule.label,
        keep=rule.keep,
    )
    return Demand(
        owner=rule.name,
        images=tuple(dict.fromkeys(_images(rule, index))),
        placement=Placement(rule.nodes),
        credentials=Credentials(rule.pull_secrets),
        policy=policy,
        patterns=tuple(str(ref) for ref in rule.images if ref.is_pattern),
    )


def _images(rule: RuleSettings, index: Index) -> Iterator[str]:
    """The rule's own images in their order, then those that `from` found."""
    for ref in rule.images:
        if ref.is_pattern:
            selected_tags = index.picks.get(str(ref), ())
            for selected in selected_tags[: rule.keep]:
                yield str(ref.with_tag(selected.tag))
        else:
            yield str(ref)
    for key in sorted(source.key for source in sources_of(rule)):
        yield from index.sourced.get(key, ())
