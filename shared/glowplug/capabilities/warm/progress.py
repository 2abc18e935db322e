"""How far one request of `glowplug warm` has got."""

from collections.abc import Sequence
from dataclasses import dataclass

from glowplug.capabilities.warm.demand.collect import covers
from glowplug.capabilities.warm.nodes.state import survey
from glowplug.capabilities.warm.plan import plan
from glowplug.capabilities.warm.records import NAME, Problem
from glowplug.capabilities.warm.snapshot import Snapshot
from glowplug.reconcile.outcome import Outcome
from glowplug.registry.reference import ImageRef


@dataclass(frozen=True)
class Progress:
    rules: Sequence[str]  # Those that cover the image.
    total: int  # Their nodes, but for those that are skipped.
    ready: int = 0  # None counts until the request is answered: the tag may have moved unnoticed.
    cold: Sequence[str] = ()  # The others.
    is_answered: bool = False
    digest: str = ""  # Empty if the registry could not be asked.
    missing: Problem | None = None  # Why no pull can succeed.
    outcomes: Sequence[Outcome] = ()  # About the image, and the nodes that lack it.


def progress(snapshot: Snapshot, key: str, ref: ImageRef) -> Progress:
    rules, hold = [rule for rule in snapshot.rules if covers(rule, ref)], snapshot.index.holds.get(key)
    held, target = str(ref), snapshot.index.targets.get(str(ref)) if hold else None
    if hold and hold.digest and target and target.digest != hold.digest:
        held = str(ref.with_digest(hold.digest))
        target = snapshot.index.targets.get(held)
    token = target.token(held) if target else None
    matching = [each for each in survey(snapshot) if any(rule in each.share.rules for rule in rules)]
    counted = [each for each in matching if not each.node.skip and held not in each.share.other_platform]
    cold = {each.node.subject for each in matching if not token or token not in each.record.has}
    return Progress(
        [rule.owner for rule in rules],
        len(counted),
        sum(each.node.subject not in cold for each in counted),
        [each.node.name for each in counted if each.node.subject in cold],
        hold is not None,
        hold.digest if hold else "",
        target.fault if target and target.is_missing else None,
        [o for o in plan(snapshot).outcomes if o.subject in cold or o.subject in (held, NAME)],
    )
