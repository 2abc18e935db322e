"""All that a pass of `warm` has observed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from glowplug.capabilities.warm.nodes.node import Node
from glowplug.capabilities.warm.pulls.job import Pull
from glowplug.capabilities.warm.records import Index, KnownTags, Shard
from glowplug.capabilities.warm.settings import GateSettings
from glowplug.cluster.kinds import ObjectRef
from glowplug.config.common import Common
from glowplug.reconcile.demand import Demand
from glowplug.reconcile.records import Record

DigestMatch = Literal["same", "different", "unknown", "unanswered"]


@dataclass(frozen=True)
class Snapshot:
    now: float
    namespace: str
    common: Common
    gate: GateSettings | None
    rules: Sequence[Demand]
    stored: Record[Index]
    index: Index  # As it should be, after what this pass has learnt.
    seen: Sequence[tuple[Record[KnownTags], KnownTags]] = ()
    scope: frozenset[str] | None = None  # The names of the nodes that were looked for; None for all.
    nodes: Sequence[Node] = ()
    shards: Mapping[str, Record[Shard]] = field(default_factory=dict)
    pulls: Sequence[Pull] = ()  # Of all nodes, whatever the scope, since they share the slots.
    orphans: Sequence[ObjectRef] = ()  # Pods whose Job was deleted without them.
    # By reference, imageID and platform: whether an imageID that looks wrong names the wanted content.
    likeness: Mapping[tuple[str, str, str], DigestMatch] = field(default_factory=dict)
    thorough: bool = True  # Whether to weigh the nodes' own lists of images, which once a run is enough.
    observing: float = 0.0  # For how long after `now` registries kept this pass waiting.
    awaiting_secrets: Sequence[str] = ()
    paused: bool = False
    user: int | None = None

    def sees(self, node: str) -> bool:
        return self.scope is None or node in self.scope
