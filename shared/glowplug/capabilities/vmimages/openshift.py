"""What OpenShift's APIs say: whether peer pods are on, on which cloud, and whether with FIPS."""

import re

from glowplug.capabilities.vmimages.settings import VmImageSettings
from glowplug.cluster.client import Cluster
from glowplug.cluster.errors import NotFound
from glowplug.cluster.kinds import CONFIG_MAP, Kind, ObjectRef
from glowplug.cluster.query import Query

KATA_CONFIG = Kind("kataconfiguration.openshift.io", "v1", "KataConfig", "kataconfigs", namespaced=False)
_INFRASTRUCTURE = Kind("config.openshift.io", "v1", "Infrastructure", "infrastructures", namespaced=False)
_MACHINE_CONFIG = Kind(
    "machineconfiguration.openshift.io", "v1", "MachineConfig", "machineconfigs", namespaced=False
)

PLATFORM = ObjectRef(_INFRASTRUCTURE, "", "cluster")
WORKER_FIPS = ObjectRef(_MACHINE_CONFIG, "", "99-worker-fips")
INSTALL_CONFIG = ObjectRef(CONFIG_MAP, "kube-system", "cluster-config-v1")

_FIPS_ON = re.compile(r"^fips: +true\b", re.MULTILINE)  # The installer writes this file, always as a block.


def wanted(cluster: Cluster, settings: VmImageSettings) -> bool | None:
    """None if there is no KataConfig API: only a list that was read can say that peer pods are off."""
    if settings.state != "auto":
        return settings.state == "present"
    try:
        configs = cluster.items(Query(KATA_CONFIG))
    except NotFound:
        return None
    staying = (config for config in configs if "deletionTimestamp" not in config["metadata"])
    return any((config.get("spec") or {}).get("enablePeerPods") for config in staying)


def provider(cluster: Cluster, settings: VmImageSettings) -> str:
    if settings.provider:
        return settings.provider
    status = (cluster.get(PLATFORM.kind, "", PLATFORM.name) or {}).get("status") or {}
    # Clusters that were installed long ago have only the older field.
    return str((status.get("platformStatus") or {}).get("type") or status.get("platform") or "").lower()


def fips(cluster: Cluster, settings: VmImageSettings) -> bool:
    if settings.fips is not None:
        return settings.fips
    if ((cluster.get(WORKER_FIPS.kind, "", WORKER_FIPS.name) or {}).get("spec") or {}).get("fips"):
        return True
    installed = cluster.get(CONFIG_MAP, INSTALL_CONFIG.namespace, INSTALL_CONFIG.name) or {}
    return bool(_FIPS_ON.search((installed.get("data") or {}).get("install-config", "")))
