"""The little that `warm` needs to know of a node, kept small because there may be thousands."""

from array import array
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from glowplug.cluster.kinds import NODE, Json, ObjectRef
from glowplug.cluster.units import parse_bytes, parse_time

_MOST_IMAGES = 50  # The kubelet lists the largest images only,
_MOST_NAMES = 5  # and so many names for each.

_SCALING_IN = frozenset(
    {
        "ToBeDeletedByClusterAutoscaler",
        "karpenter.sh/disrupted",
        "karpenter.sh/disruption",
        "cloud.google.com/impending-node-termination",
        "node.cloudprovider.kubernetes.io/shutdown",
        "node.kubernetes.io/out-of-service",
    }
)

SKIPS = {
    "Windows": "pull Jobs run on Linux only",
    "Fargate": "a Fargate node keeps no images",
    "VirtualNode": "a virtual node keeps no images",
    "ScalingIn": "it is being removed",
    "Cordoned": "it takes no new pods",
    "NotReady": "its kubelet is not ready",
    "DiskPressure": "its disk is nearly full",
}


@dataclass(frozen=True, slots=True)
class NodeImageList:
    """node.status.images, which is weak evidence: it can show that an image has gone, and no more."""

    names: Sequence[int] = ()  # Hashed.
    cutoff: int = 0  # Images up to this size may have been left out.
    crowded: int = 0  # The largest image that may have names which were left out.

    @staticmethod
    def parse(images: Sequence[Json]) -> "NodeImageList":
        names: list[str] = []
        crowded = 0
        for image in images:
            own = image.get("names") or ()
            names += own
            if len(own) >= _MOST_NAMES:
                crowded = max(crowded, image.get("sizeBytes", 1))
        is_cut = len(images) == _MOST_IMAGES
        cutoff = min(image.get("sizeBytes", 0) for image in images) if is_cut else 0
        return NodeImageList(array("q", map(hash, names)), cutoff, crowded)

    def would_show(self, size: int) -> bool:
        """Whether an image of this size (0 if it is unknown) must be listed by name if it is there."""
        bound = max(self.cutoff, self.crowded)
        # The margin is for manifests and indexes, which runtimes count in different ways.
        return bool(self.names) and (not bound or size * 0.99 - 10_000 > bound)


@dataclass(frozen=True, slots=True)
class Node:
    name: str
    uid: str
    created: float = 0.0
    labels: Mapping[str, str] = field(default_factory=dict)
    platform: str = "linux/amd64"
    disk: int = 0
    skip: str = ""  # A key of SKIPS.
    starting: bool = False  # Not Ready, and its kubelet has not gone silent.
    taints: Sequence[Json] = ()
    tainted: float = 0.0
    version: str = ""  # Kept only beside taints, so that a heartbeat is no change.
    listing: NodeImageList = NodeImageList()

    @staticmethod
    def parse(body: Json) -> "Node":
        metadata, spec, status = body["metadata"], body.get("spec", {}), body.get("status", {})
        labels, info, taints = (
            metadata.get("labels") or {},
            status.get("nodeInfo", {}),
            spec.get("taints") or (),
        )
        conditions = {condition["type"]: condition["status"] for condition in status.get("conditions") or ()}
        system = labels.get("kubernetes.io/os") or info.get("operatingSystem") or "linux"
        architecture = labels.get("kubernetes.io/arch") or info.get("architecture") or "amd64"
        skip = _unsuited(labels, system, taints) or _unwell(metadata, spec, conditions)
        return Node(
            metadata["name"],
            metadata["uid"],
            parse_time(metadata["creationTimestamp"]),
            labels,
            f"{system}/{architecture}",
            _bytes(status.get("capacity", {}).get("ephemeral-storage", "0")),
            skip,
            skip == "NotReady" and conditions.get("Ready") != "Unknown",
            taints,
            _tainted(body) if taints else 0.0,
            metadata["resourceVersion"] if taints else "",
            NodeImageList.parse(status.get("images") or ()),
        )

    @property
    def target(self) -> ObjectRef:
        return ObjectRef(NODE, "", self.name, self.uid)

    @property
    def subject(self) -> str:
        return f"node/{self.name}"

    def has_taint(self, key: str) -> bool:
        return any(taint["key"] == key for taint in self.taints)

    def is_tolerated(self, tolerations: Sequence[Json], ignoring: Sequence[str]) -> bool:
        """Whether a pod with these tolerations could come here, once the node's passing taints have gone."""
        return all(
            taint["effect"] == "PreferNoSchedule"
            or taint["key"] in ignoring
            or taint["key"].startswith("node.kubernetes.io/")
            or any(_tolerates(toleration, taint) for toleration in tolerations)
            for taint in self.taints
        )


def _unsuited(labels: Mapping[str, str], system: str, taints: Sequence[Json]) -> str:
    if system == "windows":
        return "Windows"
    if labels.get("eks.amazonaws.com/compute-type") == "fargate":
        return "Fargate"
    if labels.get("type") == "virtual-kubelet" or any(
        t["key"] == "virtual-kubelet.io/provider" for t in taints
    ):
        return "VirtualNode"
    return ""


def _unwell(metadata: Json, spec: Json, conditions: Mapping[str, str]) -> str:
    if "deletionTimestamp" in metadata or any(
        taint["key"] in _SCALING_IN for taint in spec.get("taints") or ()
    ):
        return "ScalingIn"
    if spec.get("unschedulable"):
        return "Cordoned"
    if conditions.get("Ready") != "True":
        return "NotReady"
    return "DiskPressure" if conditions.get("DiskPressure") == "True" else ""


def _tainted(body: Json) -> float:
    from glowplug.capabilities.warm.gate.failsafe import (
        gated_since,  # That script imports an HTTP client of its own.
    )

    return gated_since(body)


def _tolerates(toleration: Json, taint: Json) -> bool:
    if toleration.get("effect") not in (None, "", taint["effect"]):
        return False
    if toleration.get("operator") == "Exists":
        return toleration.get("key") in (None, "", taint["key"])
    return (toleration.get("key"), toleration.get("value") or "") == (taint["key"], taint.get("value") or "")


@lru_cache(maxsize=256)
def _bytes(quantity: str) -> int:
    try:
        return parse_bytes(quantity)
    except ValueError:
        return 0
