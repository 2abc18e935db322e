"""Turns each CheCluster into Demands for `warm`."""

from collections.abc import Sequence

from msgspec.structs import replace

from glowplug.capabilities.che.managed_cluster import ManagedCluster, read_che_clusters, read_managed
from glowplug.capabilities.che.native.placement import BadPlacement, placement
from glowplug.capabilities.che.native.secret_copies import PullSecret, read_pull_secrets
from glowplug.capabilities.che.settings import CheSettings
from glowplug.reconcile.context import Context
from glowplug.reconcile.demand import Credentials, Demand, Policy
from glowplug.reconcile.ownership import dns_label

_LONGEST_OWNER = 40


def read_demands(ctx: Context, settings: CheSettings) -> list[Demand]:
    """`warm` calls this in its own pass, which may run while `che` is still copying Secrets."""
    clusters = read_managed(ctx, settings, read_che_clusters(ctx))
    secrets = read_pull_secrets(ctx, settings, clusters)
    demands = []
    for cluster in clusters:
        demands += demands_of(cluster, secrets)
    return [replace(demand, policy=Policy(pin=settings.pin)) for demand in demands]


def demands_of(cluster: ManagedCluster, secrets: Sequence[PullSecret]) -> list[Demand]:
    """One Demand, or none if there are no images or it is unclear which nodes are meant."""
    if not cluster.image_list.entries:
        return []
    try:
        nodes = placement(cluster.che.puller_spec)
    except BadPlacement:
        return []

    demand = Demand(
        owner=dns_label(f"che-{cluster.che.key}", _LONGEST_OWNER),
        images=cluster.image_list.images,
        placement=nodes,
        credentials=_credentials(cluster, secrets),
    )
    return [demand]


def _credentials(cluster: ManagedCluster, secrets: Sequence[PullSecret]) -> Credentials:
    named = cluster.che.pull_secrets
    usable = [secret for secret in secrets if secret.key in named and secret.is_usable]
    return Credentials(
        pull_secrets=tuple(secret.record.name for secret in usable),
        # A pull that started just before its login arrived would fail, and then back off.
        are_pending=any(secret.copy_is_pending for secret in usable),
    )
