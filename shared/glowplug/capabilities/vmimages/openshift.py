"""Asks OpenShift's APIs for what the settings leave open: whether peer pods are on, the cloud, and FIPS."""

import re

from glowplug.capabilities.vmimages.peer_pods import data_of
from glowplug.capabilities.vmimages.settings import VmImageSettings
from glowplug.cluster.client import Cluster
from glowplug.cluster.errors import NotFound
from glowplug.cluster.kinds import CONFIG_MAP, Json, Kind, ObjectRef
from glowplug.cluster.query import Query

KATA_CONFIG = Kind(
    group="kataconfiguration.openshift.io",
    version="v1",
    name="KataConfig",
    plural="kataconfigs",
    namespaced=False,
)
_INFRASTRUCTURE = Kind(
    group="config.openshift.io",
    version="v1",
    name="Infrastructure",
    plural="infrastructures",
    namespaced=False,
)
_MACHINE_CONFIG = Kind(
    group="machineconfiguration.openshift.io",
    version="v1",
    name="MachineConfig",
    plural="machineconfigs",
    namespaced=False,
)

PLATFORM = ObjectRef(_INFRASTRUCTURE, "", "cluster")
WORKER_FIPS = ObjectRef(_MACHINE_CONFIG, "", "99-worker-fips")
INSTALL_CONFIG = ObjectRef(CONFIG_MAP, "kube-system", "cluster-config-v1")

# OpenShift's installer writes this YAML itself, always with one top-level key on each line.
_FIPS_IS_ON = re.compile(r"^fips: +true\b", re.MULTILINE)


def is_image_wanted(cluster: Cluster, settings: VmImageSettings) -> bool | None:
    """None if the KataConfig API is missing. Only a list that was really read may lead to a deletion."""
    if settings.state != "auto":
        return settings.state == "present"
    try:
        kata_configs = cluster.items(Query(KATA_CONFIG))
    except NotFound:
        return None
    return any(_enables_peer_pods(kata_config) for kata_config in kata_configs)


def _enables_peer_pods(kata_config: Json) -> bool:
    if "deletionTimestamp" in kata_config["metadata"]:
        return False
    spec = kata_config.get("spec") or {}
    return bool(spec.get("enablePeerPods"))


def provider_name(cluster: Cluster, settings: VmImageSettings) -> str:
    if settings.provider:
        return settings.provider
    status = _get(cluster, PLATFORM).get("status") or {}
    platform_status = status.get("platformStatus") or {}
    # Clusters that were installed long ago have only the field `platform`.
    name = platform_status.get("type") or status.get("platform") or ""
    return str(name).lower()


def uses_fips(cluster: Cluster, settings: VmImageSettings) -> bool:
    if settings.fips is not None:
        return settings.fips
    worker_spec = _get(cluster, WORKER_FIPS).get("spec") or {}
    if worker_spec.get("fips"):
        return True
    install_config = data_of(_get(cluster, INSTALL_CONFIG)).get("install-config", "")
    return _FIPS_IS_ON.search(install_config) is not None


def _get(cluster: Cluster, target: ObjectRef) -> Json:
    return cluster.get(target.kind, target.namespace, target.name) or {}
