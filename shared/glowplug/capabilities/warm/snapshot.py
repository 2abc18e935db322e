"""All that a pass of `warm` has observed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

from glowplug.capabilities.warm.images.store import StoredIndex
from glowplug.capabilities.warm.nodes.node import Node
from glowplug.capabilities.warm.pulls.job import Pull
from glowplug.capabilities.warm.records import Index, KnownTags, Shard
from glowplug.capabilities.warm.settings import GateSettings
from glowplug.cluster.kinds import ObjectRef
from glowplug.config.common import Common
from glowplug.errors import GlowplugError
from glowplug.reconcile.demand import Demand
from glowplug.reconcile.records import Record


@dataclass(frozen=True)
class Arrival:
    """A pull of `ref` brought this imageID to a node of this platform."""

    ref: str
    image_id: str
    platform: str


class DigestMatch(Enum):
    """Whether an unexpected imageID names the wanted content."""

    SAME = auto()
    DIFFERENT = auto()

    UNKNOWN = auto()
    """The registry cannot tell."""

    UNANSWERED = auto()
    """The registry failed this time."""


@dataclass(frozen=True)
class TagsUpdate:
    record: Record[KnownTags]
    value: KnownTags


@dataclass(frozen=True)
class ClusterState:
    """The nodes that a pass looks at, with their records and the pull Jobs."""

    scope: frozenset[str] | None = None
    """The names of the nodes that were looked for, or None for all nodes."""

    nodes: Sequence[Node] = ()
    shards: Mapping[str, Record[Shard]] = field(default_factory=dict)

    pulls: Sequence[Pull] = ()
    """Those of all nodes, whatever the scope, since they all count towards `maxParallel`."""

    orphaned_pods: Sequence[ObjectRef] = ()

    @property
    def has_all_nodes(self) -> bool:
        return self.scope is None

    def looked_for(self, node: str) -> bool:
        return self.scope is None or node in self.scope


@dataclass(frozen=True)
class Snapshot:
    now: float
    """When the cluster was read."""

    namespace: str
    common: Common
    gate: GateSettings | None
    cluster: ClusterState
    stored: StoredIndex

    index: Index
    """The index as it should be stored, with what this pass has learnt."""

    demands: Sequence[Demand] = ()
    tags_updates: Sequence[TagsUpdate] = ()
    digest_matches: Mapping[Arrival, DigestMatch] = field(default_factory=dict)

    awaiting_secrets: Sequence[str] = ()
    """The owners of the Demands whose pull Secrets are about to be written."""

    has_more_to_check: bool = False
    """Whether another pass should follow at once, to put more questions to registries."""

    check_image_lists: bool = True
    """Whether to compare the nodes' own lists of images with their records. A rollout does it only once."""

    registry_seconds: float = 0.0
    """For how long after `now` registries kept this pass waiting."""

    paused: bool = False
    user: int | None = None

    error: GlowplugError | None = None
    """Why the records could not be read. If this is set, only the gate's timeouts are planned."""

    @property
    def planned_at(self) -> float:
        return self.now + self.registry_seconds
