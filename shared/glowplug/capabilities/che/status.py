"""The rows that `glowplug status` shows: one for each CheCluster that Glowplug looks after."""

from glowplug.capabilities.che.managed_cluster import ManagedCluster
from glowplug.capabilities.che.native.demands import demands_of
from glowplug.capabilities.che.olm.conditions import is_managed_by_che
from glowplug.capabilities.che.olm.namespace import OlmNamespace
from glowplug.capabilities.che.snapshot import Snapshot
from glowplug.reconcile.reconciler import StatusRow


def status(snapshot: Snapshot) -> list[StatusRow]:
    if snapshot.settings.mode == "native":
        return [_native_row(snapshot, cluster) for cluster in snapshot.managed]

    rows = []
    for namespace in snapshot.olm_namespaces:
        for cluster in namespace.managed:
            if is_managed_by_che(namespace, cluster):
                rows.append(_left_to_che_row(namespace, cluster))
            else:
                rows.append(_olm_row(namespace, cluster))
    return rows


def _native_row(snapshot: Snapshot, cluster: ManagedCluster) -> StatusRow:
    owners = [demand.owner for demand in demands_of(cluster, snapshot.pull_secrets)]
    detail = "nothing for warm"
    if owners:
        detail = f"{_image_count(cluster)} for warm, as {', '.join(owners)}"
    return StatusRow(
        name=cluster.che.key,
        ready=1 if owners else 0,
        total=1,
        detail=detail,
        facts={
            "mode": "native",
            "images": dict(cluster.image_list.entries),
            "rules": owners,
        },
    )


def _left_to_che_row(namespace: OlmNamespace, cluster: ManagedCluster) -> StatusRow:
    return StatusRow(
        name=cluster.che.key,
        ready=1 if namespace.puller_of(cluster.che) else 0,
        total=1,
        detail="left to Che's operator",
        facts={"mode": "olm", "managedByChe": True},
    )


def _olm_row(namespace: OlmNamespace, cluster: ManagedCluster) -> StatusRow:
    parts = {
        "OperatorGroup": namespace.operator_groups,
        "Subscription": namespace.subscription,
        "puller": namespace.puller_of(cluster.che),
    }
    missing = [name for name, found in parts.items() if not found]
    if missing:
        detail = f"no {', '.join(missing)} yet"
    else:
        detail = f"{_image_count(cluster)} for {cluster.che.puller_name}"
    return StatusRow(
        name=cluster.che.key,
        ready=len(parts) - len(missing),
        total=len(parts),
        detail=detail,
        facts={
            "mode": "olm",
            "managedByChe": False,
            "images": dict(cluster.image_list.entries),
        },
    )


def _image_count(cluster: ManagedCluster) -> str:
    count = len(cluster.image_list.images)
    return "1 image" if count == 1 else f"{count} images"
