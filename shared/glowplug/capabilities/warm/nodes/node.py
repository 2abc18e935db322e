"""The little that `warm` needs to know of a node, kept small because there may be thousands."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from glowplug.capabilities.warm.nodes.image_list import NodeImageList
from glowplug.cluster.kinds import NODE, Json, ObjectRef
from glowplug.cluster.units import parse_bytes, parse_time

SKIP_REASONS = {
    "Windows": "pull Jobs run on Linux only",
    "Fargate": "a Fargate node keeps no images",
    "VirtualNode": "a virtual node keeps no images",
    "ScalingIn": "it is being removed",
    "Cordoned": "it takes no new pods",
    "NotReady": "its kubelet is not ready",
    "DiskPressure": "its disk is nearly full",
}

_NEVER_WARMED = ("Windows", "Fargate", "VirtualNode")

_REMOVAL_TAINTS = frozenset(
    {
        "ToBeDeletedByClusterAutoscaler",
        "karpenter.sh/disrupted",
        "karpenter.sh/disruption",
        "cloud.google.com/impending-node-termination",
        "node.cloudprovider.kubernetes.io/shutdown",
        "node.kubernetes.io/out-of-service",
    }
)


@dataclass(frozen=True, slots=True)
class Node:
    name: str
    uid: str
    created: float = 0.0
    labels: Mapping[str, str] = field(default_factory=dict)
    platform: str = "linux/amd64"
    disk: int = 0

    skip_reason: str = ""
    """Why it gets no pull Job at the moment: a key of SKIP_REASONS."""

    is_starting: bool = False
    """It is not Ready, but its kubelet is reporting."""

    taints: Sequence[Json] = ()
    tainted_since: float = 0.0

    version: str = ""
    """Only a node with taints keeps its resourceVersion. Otherwise every heartbeat would start a pass."""

    image_list: NodeImageList = field(default_factory=NodeImageList)

    @staticmethod
    def parse(body: Json) -> "Node":
        metadata = body["metadata"]
        status = body.get("status", {})
        labels = metadata.get("labels") or {}
        taints = body.get("spec", {}).get("taints") or ()
        conditions = {condition["type"]: condition["status"] for condition in status.get("conditions") or ()}
        platform = _platform(labels, status.get("nodeInfo", {}))
        skip_reason = _why_never_warmed(labels, platform, taints) or _why_not_now(body, taints, conditions)
        return Node(
            name=metadata["name"],
            uid=metadata["uid"],
            created=parse_time(metadata["creationTimestamp"]),
            labels=labels,
            platform=platform,
            disk=_disk_bytes(status.get("capacity", {}).get("ephemeral-storage", "0")),
            skip_reason=skip_reason,
            is_starting=skip_reason == "NotReady" and conditions.get("Ready") != "Unknown",
            taints=taints,
            tainted_since=_tainted_since(body) if taints else 0.0,
            version=metadata["resourceVersion"] if taints else "",
            image_list=NodeImageList.parse(status.get("images") or ()),
        )

    @property
    def target(self) -> ObjectRef:
        return ObjectRef(NODE, "", self.name, self.uid)

    @property
    def subject(self) -> str:
        return f"node/{self.name}"

    @property
    def is_never_warmed(self) -> bool:
        return self.skip_reason in _NEVER_WARMED

    def has_taint(self, key: str) -> bool:
        return any(taint["key"] == key for taint in self.taints)

    def is_tolerated(self, tolerations: Sequence[Json], gate_taints: Sequence[str]) -> bool:
        """Whether a pod with these tolerations could run here, once the temporary taints have gone."""
        for taint in self.taints:
            is_temporary = taint["key"] in gate_taints or taint["key"].startswith("node.kubernetes.io/")
            if is_temporary or taint["effect"] == "PreferNoSchedule":
                continue
            if not any(_tolerates(toleration, taint) for toleration in tolerations):
                return False
        return True


def _platform(labels: Mapping[str, str], node_info: Json) -> str:
    system = labels.get("kubernetes.io/os") or node_info.get("operatingSystem") or "linux"
    architecture = labels.get("kubernetes.io/arch") or node_info.get("architecture") or "amd64"
    return f"{system}/{architecture}"


def _why_never_warmed(labels: Mapping[str, str], platform: str, taints: Sequence[Json]) -> str:
    if platform.startswith("windows/"):
        return "Windows"
    if labels.get("eks.amazonaws.com/compute-type") == "fargate":
        return "Fargate"
    if labels.get("type") == "virtual-kubelet":
        return "VirtualNode"
    if any(taint["key"] == "virtual-kubelet.io/provider" for taint in taints):
        return "VirtualNode"
    return ""


def _why_not_now(body: Json, taints: Sequence[Json], conditions: Mapping[str, str]) -> str:
    if "deletionTimestamp" in body["metadata"]:
        return "ScalingIn"
    if any(taint["key"] in _REMOVAL_TAINTS for taint in taints):
        return "ScalingIn"
    if body.get("spec", {}).get("unschedulable"):
        return "Cordoned"
    if conditions.get("Ready") != "True":
        return "NotReady"
    if conditions.get("DiskPressure") == "True":
        return "DiskPressure"
    return ""


def _tainted_since(body: Json) -> float:
    # That script imports an HTTP client of its own, which a cold start should not pay for without need.
    from glowplug.capabilities.warm.gate import failsafe

    return failsafe.gated_since(body)


def _tolerates(toleration: Json, taint: Json) -> bool:
    effect = toleration.get("effect")
    if effect and effect != taint["effect"]:
        return False
    key = toleration.get("key")
    if toleration.get("operator") == "Exists":
        return not key or key == taint["key"]
    tolerated_value = toleration.get("value") or ""
    value = taint.get("value") or ""
    return key == taint["key"] and tolerated_value == value


@lru_cache(maxsize=256)
def _disk_bytes(quantity: str) -> int:
    try:
        return parse_bytes(quantity)
    except ValueError:
        return 0
