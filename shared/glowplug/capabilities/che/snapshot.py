"""All that the plan knows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from glowplug.capabilities.che.images import ImageList
from glowplug.capabilities.che.kinds import CHE_CLUSTER, FINALIZER, PACKAGE
from glowplug.capabilities.che.records import Installation, Original
from glowplug.capabilities.che.settings import CheSettings
from glowplug.cluster.kinds import Json, ObjectRef
from glowplug.cluster.transport import FIELD_MANAGER
from glowplug.cluster.units import parse_time
from glowplug.errors import GlowplugError
from glowplug.reconcile.actions import Action
from glowplug.reconcile.ownership import is_ours
from glowplug.reconcile.records import Record


@dataclass(frozen=True)
class CheCluster:
    ref: ObjectRef
    version: str
    enabled: bool
    spec: Mapping[str, str]  # The puller's, without its empty fields.
    deleting: bool = False
    finalizers: tuple[str, ...] = ()
    finalized_by: frozenset[str] = frozenset()  # Who added the puller's finalizer, as managedFields have it.

    @staticmethod
    def parse(body: Json) -> "CheCluster":
        metadata = body["metadata"]
        puller = ((body.get("spec") or {}).get("components") or {}).get("imagePuller") or {}
        managers = frozenset(
            entry.get("manager", "")
            for entry in metadata.get("managedFields") or ()
            if f'v:"{FINALIZER}"' in entry.get("fieldsV1", {}).get("f:metadata", {}).get("f:finalizers", {})
        )
        return CheCluster(
            ObjectRef.to(CHE_CLUSTER, body),
            metadata["resourceVersion"],
            puller.get("enable") is True,
            {key: value for key, value in (puller.get("spec") or {}).items() if value},
            "deletionTimestamp" in metadata,
            tuple(metadata.get("finalizers") or ()),
            managers,
        )

    @property
    def key(self) -> str:
        return f"{self.ref.namespace}/{self.ref.name}"

    @property
    def subject(self) -> str:
        return f"checluster/{self.key}"

    @property
    def puller_name(self) -> str:
        return f"{self.ref.name}-image-puller"

    @property
    def pull_secrets(self) -> list[str]:
        """As namespace/name."""
        names = map(str.strip, self.spec.get("imagePullSecrets", "").split(";"))
        return [f"{self.ref.namespace}/{name}" for name in dict.fromkeys(names) if name]

    def has_our_finalizer(self, recorded: Sequence[str] = ()) -> bool:
        """A record tells only that we meant to add it. Where the API server knows who did, that decides."""
        ours = FIELD_MANAGER in self.finalized_by if self.finalized_by else self.ref.uid in recorded
        return ours and FINALIZER in self.finalizers


@dataclass(frozen=True)
class Operator:
    """A che-operator Deployment."""

    namespace: str
    running: bool
    variables: Mapping[str, str]


@dataclass(frozen=True)
class Served:
    """A CheCluster that the configuration has us look after."""

    che: CheCluster
    images: ImageList
    operator: Operator | None = None

    @property
    def operator_runs(self) -> bool:
        return self.operator is not None and self.operator.running


@dataclass(frozen=True)
class Site:
    """A namespace in which a puller is wanted through OLM, or once was. None stands for a missing API."""

    namespace: str
    record: Record[Installation]
    clusters: Sequence[CheCluster] = ()
    wanted: Sequence[Served] = ()
    groups: Sequence[Json] | None = ()
    subscriptions: Sequence[Json] | None = ()
    pullers: Sequence[Json] | None = ()
    package: Json | GlowplugError | None = None  # Read only if a Subscription has to be made.
    versions: Sequence[Json] = ()  # Our ClusterServiceVersions; read only if they have to go.
    is_hollow: bool = False  # What our Subscription installed has gone, as after half a removal.

    @property
    def subscription(self) -> Json | None:
        """The one to the puller's operator, under whatever name: OLM cannot resolve two."""
        found = (s for s in self.subscriptions or () if PACKAGE in (s["metadata"]["name"], s["spec"]["name"]))
        return max(found, key=is_ours, default=None)

    @property
    def version_names(self) -> tuple[str, ...]:
        """What our Subscription has installed, or is installing."""
        if not self.subscription:
            return self.record.value.versions
        if not is_ours(self.subscription):
            return ()
        status = self.subscription.get("status") or {}
        names = {status[key] for key in ("installedCSV", "currentCSV") if status.get(key)}
        return tuple(sorted(names)) or self.record.value.versions

    def puller(self, che: CheCluster) -> Json | None:
        return next((p for p in self.pullers or () if p["metadata"]["name"] == che.puller_name), None)


@dataclass(frozen=True)
class PullSecret:
    """A Secret that a CheCluster names and the configuration allows, and its copy in our namespace."""

    key: str
    record: Record[Original]
    original: Json | None = field(default=None, repr=False)
    copy: Json | None = field(default=None, repr=False)
    error: GlowplugError | None = None  # One of the two could not be read.


@dataclass(frozen=True)
class Snapshot:
    settings: CheSettings
    now: float
    paused: bool = False
    served: Sequence[Served] = ()
    sites: Sequence[Site] = ()
    leftovers_error: GlowplugError | None = None  # In native mode: what olm mode made could not be read.
    secrets: Sequence[PullSecret] = ()
    unused_secrets: Sequence[Record[Original]] = ()
    refused: Sequence[tuple[Action, GlowplugError]] = ()


def age(body: Json, stamp: str, now: float) -> float:
    """Seconds since the object's creationTimestamp or deletionTimestamp."""
    return now - parse_time(body["metadata"][stamp])
