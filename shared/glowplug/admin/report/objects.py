"""The little that a report keeps of each pod, node and workload."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from sys import intern

from msgspec import Struct

from glowplug.capabilities.warm.auto.workloads.templates import images_in, values_at
from glowplug.capabilities.warm.nodes.image_list import listed_images
from glowplug.capabilities.warm.nodes.node import Node
from glowplug.cluster import pod_spec
from glowplug.cluster.kinds import Json
from glowplug.cluster.node_pools import pool_name
from glowplug.cluster.scheduling import NodeFilter
from glowplug.cluster.units import parse_time
from glowplug.reconcile.starts.pods import Pod

_IMAGES = ("initContainers[].image", "containers[].image")
_TEMPLATES = ("spec.template.spec", "spec.jobTemplate.spec.template.spec")


class Spec(Struct, frozen=True):
    """The images of a pod or of a pod template, and where they could run."""

    namespace: str
    images: tuple[str, ...]
    nodes: NodeFilter

    @staticmethod
    def of(namespace: str, spec: Json) -> "Spec":
        # The next such pod may land on another node.
        nodes = pod_spec.node_filter(spec | {"nodeName": ""})
        return _shared(Spec(namespace, images_in(spec, _IMAGES), nodes))


class Template(Struct, frozen=True):
    spec: Spec
    created: float

    @staticmethod
    def parse(body: Json) -> "Template":
        metadata = body["metadata"]
        specs = [spec for path in _TEMPLATES for spec in values_at(body, path)]
        return Template(Spec.of(metadata["namespace"], specs[0]), parse_time(metadata["creationTimestamp"]))


class PodReading(Struct, frozen=True):
    pod: Pod
    spec: Spec

    scheduled: float
    containers_started: int

    seconds_to_start: float
    """Beside the wait for images, this includes volumes and the network. So it is an upper bound."""

    @staticmethod
    def parse(body: Json) -> "PodReading":
        status = body.get("status") or {}
        scheduled = _scheduled(status)
        gaps = _gaps(status, scheduled) if scheduled else []
        spec = Spec.of(body["metadata"]["namespace"], body["spec"])
        return PodReading(Pod.parse(body), spec, scheduled, len(gaps), sum(gaps))


class NodeReading(Struct, frozen=True):
    node: Node
    pool: str

    images: Sequence[tuple[str, int]]
    """The names in its status, each with its size."""

    @staticmethod
    def parse(body: Json) -> "NodeReading":
        images = []
        status = body.get("status") or {}
        for image in listed_images(status):
            images += [_sized(name, image.get("sizeBytes", 0)) for name in image.get("names") or ()]
        status.pop("images", None)
        node = Node.parse(body)
        return NodeReading(node, intern(pool_name(node.labels)), tuple(images))


# Thousands of objects say the same, and one copy for all of them saves memory.
@lru_cache(maxsize=4096)
def _shared(spec: Spec) -> Spec:
    return spec


@lru_cache(maxsize=16384)
def _sized(name: str, size: int) -> tuple[str, int]:
    return name, size


def _scheduled(status: Mapping[str, Sequence[Json]]) -> float:
    for condition in status.get("conditions") or ():
        if condition["type"] == "PodScheduled" and condition["status"] == "True":
            return parse_time(condition.get("lastTransitionTime"))
    return 0.0


def _gaps(status: Json, scheduled: float) -> list[float]:
    """For each container, the seconds from its turn until it started."""
    init_containers = status.get("initContainerStatuses") or []
    containers = sorted(status.get("containerStatuses") or (), key=_started_at)
    gaps = []
    turn = scheduled
    for container in [*init_containers, *containers]:
        started = _started_at(container)
        if container.get("restartCount"):
            break  # Its first start is forgotten, so the next one's turn is not known either.
        if not started:
            continue
        gaps.append(max(started - turn, 0))
        finished = parse_time(_state(container).get("finishedAt")) if container in init_containers else 0
        turn = finished or started
    return gaps


def _started_at(container: Json) -> float:
    return parse_time(_state(container).get("startedAt"))


def _state(container: Json) -> Json:
    state = container.get("state") or {}
    return state.get("running") or state.get("terminated") or {}
