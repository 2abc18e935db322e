"""The workloads' pods that are on a node, and may be waiting for an image. Our pulls give way to them."""

from collections.abc import Sequence
from contextlib import suppress

from msgspec import Struct

from glowplug.capabilities.warm.nodes.image_list import name_hash
from glowplug.capabilities.warm.nodes.node import Node
from glowplug.cluster.kinds import POD, Json
from glowplug.cluster.query import Query, on_nodes
from glowplug.cluster.units import parse_time
from glowplug.reconcile.context import Context
from glowplug.reconcile.jobs import UNDER_WAY, Pod
from glowplug.reconcile.optional import read_if_allowed
from glowplug.reconcile.ownership import MANAGED_BY
from glowplug.reconcile.times import age
from glowplug.registry.reference import BadReference, ImageRef

# A pod that waits for a volume looks just like one that waits for an image, and may wait for ever.
_LONGEST_WAIT_SECONDS = 180


class StartingPod(Struct, frozen=True):
    name: str
    node: str
    scheduled: float

    images: tuple[int, ...]
    """Those that it has yet to get, as a node would list them."""

    def seconds_to_yield(self, node: Node, now: float) -> float:
        """For how much longer no pull of ours may start on its node."""
        if all(image in node.image_list.name_hashes for image in self.images):
            return 0
        return max(_LONGEST_WAIT_SECONDS - age(self.scheduled, now), 0)


def read_starting_pods(ctx: Context, scope: frozenset[str] | None) -> list[StartingPod]:
    pods = []
    for on_node in on_nodes(scope):
        query = Query(POD, labels=f"{MANAGED_BY}!=glowplug", fields=f"status.phase=Pending,{on_node}")
        pods += [pod for pod in read_if_allowed(ctx, query, parse) if pod]
    return pods


def parse(body: Json) -> StartingPod | None:
    """None for a pod that is not pulling: it is being deleted, runs an init container, or has failed."""
    if "deletionTimestamp" in body["metadata"]:
        return None
    pod = Pod.parse(body)
    images = []
    for container in pod.containers:
        if container.image_id:
            continue
        if container.reason not in UNDER_WAY:
            return None
        images.append(container.image)
    if not images or _runs_init_container(body):
        return None
    name = f"{pod.target.namespace}/{pod.target.name}"
    return StartingPod(name, body["spec"]["nodeName"], _scheduled(body) or pod.created, _as_listed(images))


def _runs_init_container(pod: Json) -> bool:
    """A sidecar is an init container too, but the pod's other images do not wait for its end."""
    init_containers = pod["spec"].get("initContainers") or ()
    sidecars = {each["name"] for each in init_containers if each.get("restartPolicy") == "Always"}
    for status in pod["status"].get("initContainerStatuses") or ():
        if "running" in status.get("state", {}) and status["name"] not in sidecars:
            return True
    return False


def _scheduled(pod: Json) -> float:
    for condition in pod["status"].get("conditions") or ():
        if condition["type"] == "PodScheduled":
            return parse_time(condition.get("lastTransitionTime"))
    return 0


def _as_listed(images: Sequence[str]) -> tuple[int, ...]:
    hashes = []
    for image in images:
        with suppress(BadReference):
            hashes.append(name_hash(str(ImageRef.parse(image))))
    return tuple(hashes)
