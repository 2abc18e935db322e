"""A namespace in which the image puller is wanted, or once was, and the OLM objects in it."""

from collections.abc import Sequence

from msgspec import Struct

from glowplug.capabilities.che.che_cluster import CheCluster
from glowplug.capabilities.che.kinds import PACKAGE
from glowplug.capabilities.che.managed_cluster import ManagedCluster
from glowplug.capabilities.che.records import Installation
from glowplug.cluster.kinds import Json
from glowplug.cluster.units import parse_time
from glowplug.errors import GlowplugError
from glowplug.reconcile.ownership import is_ours
from glowplug.reconcile.records import Record
from glowplug.reconcile.times import age

# The objects of one kind. None means that the cluster does not serve that kind.
Objects = Sequence[Json] | None


class OlmNamespace(Struct, frozen=True):
    name: str
    record: Record[Installation]

    clusters: Sequence[CheCluster] = ()
    """All its CheClusters."""

    managed: Sequence[ManagedCluster] = ()
    """The CheClusters that should have a puller."""

    operator_groups: Objects = ()
    subscriptions: Objects = ()
    pullers: Objects = ()

    package: Json | GlowplugError | None = None
    """The puller's PackageManifest, which is read only if a Subscription has to be made.

    It is empty if no catalog has the package, and None if the cluster does not serve PackageManifests.
    """

    service_versions: Sequence[Json] = ()
    """The ClusterServiceVersions of our Subscription, which are read only if they have to be deleted."""

    operator_missing: bool = False
    """Our Subscription has installed the puller's operator, but that has been deleted since."""

    @property
    def subscription(self) -> Json | None:
        """The Subscription to the puller's operator, whatever its name. OLM would fail on a second one."""
        candidates = []
        for subscription in self.subscriptions or ():
            if PACKAGE in (subscription["metadata"]["name"], subscription["spec"]["name"]):
                candidates.append(subscription)
        return max(candidates, key=is_ours, default=None)

    @property
    def service_version_names(self) -> tuple[str, ...]:
        """The ClusterServiceVersions that our Subscription has installed, or is installing."""
        subscription = self.subscription
        recorded = self.record.value.versions
        if subscription is None:
            return recorded
        if not is_ours(subscription):
            return ()
        status = subscription.get("status") or {}
        names = {status[key] for key in ("installedCSV", "currentCSV") if status.get(key)}
        return tuple(sorted(names)) or recorded

    def puller_of(self, che: CheCluster) -> Json | None:
        for puller in self.pullers or ():
            if puller["metadata"]["name"] == che.puller_name:
                return puller
        return None

    def has_our_finalizer(self, che: CheCluster) -> bool:
        return che.has_our_finalizer(self.record.value.finalized)


def only_ours(objects: Objects) -> list[Json]:
    return [body for body in objects or () if is_ours(body)]


def is_terminating(body: Json) -> bool:
    return "deletionTimestamp" in body["metadata"]


def seconds_since_creation(body: Json, now: float) -> float:
    return age(parse_time(body["metadata"]["creationTimestamp"]), now)


def seconds_since_deletion(body: Json, now: float) -> float:
    return age(parse_time(body["metadata"]["deletionTimestamp"]), now)
