"""What `warm` stores: one index of what is wanted, and shards of what each node has."""

import zlib
from dataclasses import dataclass, field
from functools import lru_cache

from glowplug.cluster.kinds import Json
from glowplug.cluster.selectors import Selector
from glowplug.errors import GlowplugError
from glowplug.reconcile.backoff import Failure
from glowplug.reconcile.demand import Credentials, Demand, Placement
from glowplug.reconcile.ownership import fingerprint
from glowplug.reconcile.records import RecordType
from glowplug.registry.reference import ImageRef

NAME = "warm"
INDEX_NAME = "glowplug-warm"

_SHARDS = 64  # Part of the format: it decides where a node's record is.


@dataclass(frozen=True)
class Problem:
    reason: str
    message: str
    fix: str = ""

    @staticmethod
    def of(error: GlowplugError) -> "Problem":
        return Problem(error.reason, str(error)[:400], error.fix)


@dataclass(frozen=True)
class PlatformImage:
    """One platform's image."""

    size: int
    manifest: str
    config: str


@dataclass(frozen=True)
class ResolvedImage:
    """What one reference names."""

    digest: str = ""  # The registry's word or, while that cannot be asked, a push event's.
    generation: int = 0  # Grows with each move of the tag, so that a rollback is pulled too.
    pushed: float = 0.0  # When the event of the latest move arrived.
    platforms: dict[str, PlatformImage | None] = field(default_factory=dict)  # None: the image lacks it.
    former_size: int = 0  # Of what the tag named before, to go by until this has been measured.
    fault: Problem | None = None  # Of the latest check.
    unchecked: float = 0.0  # Since when the registry has given no answer.

    def token(self, ref: str) -> str:
        """What a node's record holds once it has this."""
        return fingerprint(f"{ref} {self.digest} {self.generation}")

    @property
    def size(self) -> int:
        return max((content.size for content in self.platforms.values() if content), default=0)

    @property
    def is_missing(self) -> bool:
        """Whether the registry itself says that no pull can succeed."""
        return self.fault is not None and self.fault.reason in ("ImageNotFound", "NotAnImage")


@dataclass(frozen=True)
class SelectedTag:
    """One of a pattern's newest tags."""

    tag: str
    at: float  # When it was pushed, as far as is known.
    built: float = 0.0


@dataclass(frozen=True)
class Pin:
    """The answer to a `glowplug warm`: what its tag named when it asked."""

    ref: str
    digest: str = ""


@dataclass(frozen=True)
class ImageSet:
    """Another capability's Demand, as the index stores it."""

    name: str
    images: tuple[str, ...]
    nodes: str = ""  # A label selector.
    tolerations: tuple[Json, ...] = ()  # Nodes with other taints are left out.
    pull_secrets: tuple[str, ...] = ()  # In Glowplug's namespace.

    @staticmethod
    def of(demand: Demand) -> "ImageSet":
        return ImageSet(
            name=demand.owner,
            images=demand.images,
            nodes=demand.placement.nodes.text,
            tolerations=demand.placement.tolerations or (),
            pull_secrets=demand.credentials.pull_secrets,
        )

    def as_demand(self) -> Demand:
        images = dict.fromkeys(str(ImageRef.parse(image)) for image in self.images)
        return Demand(
            owner=self.name,
            images=tuple(images),
            placement=Placement(Selector.parse(self.nodes), self.tolerations),
            credentials=Credentials(self.pull_secrets),
        )


@dataclass(frozen=True)
class Index:
    targets: dict[str, ResolvedImage] = field(default_factory=dict)  # By reference.
    picks: dict[str, tuple[SelectedTag, ...]] = field(default_factory=dict)  # By pattern, newest first.
    sourced: dict[str, tuple[str, ...]] = field(default_factory=dict)  # By "rule/Kind": its latest reading.
    sets: tuple[ImageSet, ...] = ()  # The latest from other capabilities.
    holds: dict[str, Pin] = field(default_factory=dict)  # By request.
    faults: dict[str, Problem] = field(default_factory=dict)  # By pattern or source.
    taints: tuple[str, ...] = ()  # Keys that may be on nodes, to take off when their setting goes.
    labels: tuple[str, ...] = ()


@dataclass(frozen=True)
class KnownTags:
    """The tags of a pattern that are known, so that a listing shows which are new."""

    listed: float = 0.0  # Every tag that is not in `tags` was pushed after this.
    tags: str = ""  # Fingerprints, sorted and joined by spaces.
    keep: int = 0  # How many were to be picked then.
    is_behind: bool = False  # There were more new tags than one tick looks at.


@dataclass(frozen=True, slots=True)
class NodeRecord:
    """Sets of tokens are sorted and joined by spaces: most nodes have the same, and it packs well."""

    uid: str = ""
    has: str = ""
    doubted: str = ""  # Of those, the ones that are due to be pulled again.
    job: str = ""  # The UID of the latest Job that is counted here.
    pulled: float = 0.0  # When that ended.
    began: float = 0.0  # When the first Job ended.
    refreshed: dict[int, float] = field(default_factory=dict)  # When each `refresh` last came due since.
    failures: dict[str, Failure] = field(default_factory=dict)  # These three are by token.
    losses: dict[str, Failure] = field(default_factory=dict)
    caveats: dict[str, str] = field(default_factory=dict)  # Such as "Rewritten".


@dataclass(frozen=True)
class Shard:
    nodes: dict[str, NodeRecord] = field(default_factory=dict)


INDEX = RecordType(NAME, "index", Index)
KNOWN_TAGS = RecordType(NAME, "tags", KnownTags)
SHARD = RecordType(NAME, "nodes", Shard)


@lru_cache(maxsize=8192)
def shard_name(node: str) -> str:
    return f"{INDEX_NAME}-nodes-{zlib.crc32(node.encode()) % _SHARDS:02}"


def known_tags_name(pattern: str) -> str:
    return f"{INDEX_NAME}-tags-{fingerprint(pattern)}"
