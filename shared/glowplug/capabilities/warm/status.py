"""One row for each wanted image: on how many of its nodes it is."""

from collections import Counter, defaultdict

from glowplug.capabilities.warm.nodes.state import survey
from glowplug.capabilities.warm.records import ResolvedImage
from glowplug.capabilities.warm.snapshot import Snapshot
from glowplug.cluster.units import show_bytes
from glowplug.reconcile.reconciler import StatusRow


def status(snapshot: Snapshot) -> list[StatusRow]:
    alike = Counter((each.share, each.record.has) for each in survey(snapshot) if not each.node.skip)
    ready: Counter[str] = Counter()
    total: Counter[str] = Counter()
    for (share, has), count in alike.items():
        tokens, targets = set(has.split()), snapshot.index.targets
        for ref in {ref for rule in share.rules for ref in rule.images}.difference(share.other_platform):
            total[ref] += count
            ready[ref] += count if ref in targets and targets[ref].token(ref) in tokens else 0
    rules = defaultdict(list)
    for rule in snapshot.rules:
        for ref in rule.images:
            rules[ref].append(rule.owner)
    shown = [ref for ref in rules if snapshot.scope is None or total[ref]]
    return [_item(ref, ready[ref], total[ref], snapshot.index.targets.get(ref), rules[ref]) for ref in shown]


def _item(ref: str, ready: int, total: int, target: ResolvedImage | None, rules: list[str]) -> StatusRow:
    if target is None:
        return StatusRow(ref, ready, total, "no function has looked at it yet", {"rules": rules})
    size = target.size
    digest = "" if "@" in ref else target.digest[:19]
    detail = ", ".join(filter(None, [digest, show_bytes(size) if size else ""]))
    facts = {
        "rules": rules,
        "digest": target.digest or None,
        "bytes": size or None,
        "checked": not target.fault,
    }
    return StatusRow(ref, ready, total, detail, facts)
