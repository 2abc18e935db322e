"""Which images belong on a node. Nodes that are alike have one share, which is worked out once."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from glowplug.capabilities.warm.nodes.node import Node
from glowplug.capabilities.warm.records import Index
from glowplug.cluster.units import show_bytes
from glowplug.reconcile.demand import Demand
from glowplug.registry.reference import ImageRef

_UNPACKED = 2.5  # A runtime keeps the compressed layers as well as what they unpack to.
_USABLE = 0.8  # The kubelet collects images from 85% of the disk, down to 80%.


@dataclass(frozen=True, slots=True)
class DesiredImage:
    ref: str
    token: str
    size: int  # 0 if it is not known.
    listed_as: int  # The hash of its name in node.status.images.
    unchecked: float  # Since when the registry has not answered us, or 0.
    rules: tuple[Demand, ...] = ()


@dataclass(eq=False)
class NodeClass:
    rules: Sequence[Demand]
    wishes: list[DesiredImage] = field(default_factory=list)
    too_large: list[tuple[DesiredImage, str]] = field(
        default_factory=list
    )  # With the limit that it would pass.
    other_platform: list[str] = field(default_factory=list)
    _lacking: dict[str, list[DesiredImage]] = field(default_factory=dict)

    def lacking(self, has: str) -> list[DesiredImage]:
        if has not in self._lacking:
            tokens = set(has.split())
            self._lacking[has] = [wish for wish in self.wishes if wish.token not in tokens]
        return self._lacking[has]


def rules_for(node: Node, rules: Sequence[Demand], gates: Sequence[str]) -> tuple[Demand, ...]:
    return tuple(
        rule
        for rule in rules
        if rule.placement.nodes.matches(node.labels)
        and (rule.placement.tolerations is None or node.is_tolerated(rule.placement.tolerations, gates))
    )


def share_of(rules: Sequence[Demand], index: Index, platform: str, disk: int) -> NodeClass:
    share = NodeClass(rules)
    taken: dict[str, DesiredImage] = {}
    left: dict[str, tuple[DesiredImage, str]] = {}
    on_disk: dict[str, int] = {}  # By content, since two tags of one image take its room once.
    for rule in rules:
        in_rule: dict[str, int] = {}
        for ref in rule.images:
            target = index.targets.get(ref)
            if target is None or target.is_missing:
                continue
            content = target.platforms.get(platform)
            if content is None and platform in target.platforms:
                share.other_platform.append(ref)
                continue
            size, key = (
                (content.size, content.config) if content else (target.size or target.former_size, ref)
            )
            wish = taken.get(ref) or DesiredImage(
                ref, target.token(ref), size, _listed_as(ref), target.unchecked
            )
            wish = replace(wish, rules=(*wish.rules, rule))
            if limit := _limit(rule, disk, in_rule | {key: size}, on_disk | {key: size}):
                left[ref] = wish, limit
            else:
                taken[ref], in_rule[key], on_disk[key] = wish, size, size
    share.wishes = list(taken.values())
    share.too_large = [entry for ref, entry in left.items() if ref not in taken]
    return share


def _limit(rule: Demand, disk: int, in_rule: dict[str, int], on_disk: dict[str, int]) -> str:
    budget = rule.policy.max_bytes
    if budget is not None and sum(in_rule.values()) > budget:
        return f"rule {rule.owner}'s maxBytes, {show_bytes(budget)}"
    if disk and sum(on_disk.values()) * _UNPACKED > disk * _USABLE:
        return f"a disk of {show_bytes(disk)}"
    return ""


def _listed_as(ref: str) -> int:
    parsed = ImageRef.parse(ref)
    return hash(str(parsed.with_digest(parsed.digest)) if parsed.digest else ref)
