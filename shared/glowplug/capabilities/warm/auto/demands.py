"""The Demands of the workloads. Pods of one namespace with the same nodes and the same login share one."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import Enum

from glowplug.capabilities.warm.auto.records import REQUESTS, NamespaceWorkloads, Workload
from glowplug.capabilities.warm.auto.settings import AutoSettings
from glowplug.capabilities.warm.auto.successors import next_versions
from glowplug.cluster.scheduling import NodeFilter
from glowplug.reconcile.demand import Credentials, Demand, Placement, Policy

NAME = "auto"

# Pods that choose their nodes land on fewer of them, so they are likelier to start on any one.
_SELECTIVE_FACTOR = 4


class Role(Enum):
    """Why a workload needs an image. The value is the relative chance that a pod starts with it."""

    REQUESTED = 64
    NEXT = 8
    RUNNING = 4
    PREVIOUS = 1


@dataclass(frozen=True, slots=True)
class Group:
    """What the images of one Demand have in common."""

    owner: str
    nodes: NodeFilter
    secrets: tuple[str, ...]

    @staticmethod
    def of(demand: Demand) -> "Group":
        return Group(demand.owner, demand.placement.pod or NodeFilter(), demand.credentials.pull_secrets)


@dataclass(frozen=True, slots=True)
class Need:
    ref: str
    role: Role
    group: Group


def demands_of(settings: AutoSettings, namespaces: Mapping[str, NamespaceWorkloads]) -> list[Demand]:
    policy = Policy(max_bytes=settings.max_bytes, yield_gate=True)
    demands = []
    for name in sorted(namespaces):
        for group, weights in _weights(name, namespaces[name]).items():
            demand = Demand(
                owner=group.owner,
                images=tuple(weights),
                placement=Placement(pod=group.nodes),
                credentials=Credentials.of_namespace(name, group.secrets),
                policy=policy,
                namespace=name,
                weights=weights,
            )
            demands.append(demand)
    return demands


def unread_demand() -> Demand:
    """Stands in until the workloads have been read, so that no node counts as warm before then."""
    return Demand(NAME, images=(), policy=Policy(yield_gate=True), unread=(NAME,))


def request_owner(key: str) -> str:
    return f"{REQUESTS}/{key}"


def is_request(demand: Demand) -> bool:
    return demand.owner.startswith(request_owner(""))


def needs_of(name: str, namespace: NamespaceWorkloads, workload: Workload) -> Iterator[Need]:
    is_requested = workload.resource == REQUESTS
    owner = request_owner(workload.name) if is_requested else f"{NAME}/{name}"
    for pod in workload.pods:
        for image in pod.images:
            group = Group(owner, pod.nodes, image.secrets)
            if is_requested:
                yield Need(image.ref, Role.REQUESTED, group)
                continue
            yield Need(image.ref, Role.RUNNING, group)
            for ref in next_versions(namespace, image, workload.follow):
                yield Need(ref, Role.NEXT, group)
        for image in pod.extra:
            yield Need(image.ref, Role.RUNNING, Group(owner, pod.nodes, image.secrets))
        for image in pod.previous:
            yield Need(image.ref, Role.PREVIOUS, Group(owner, pod.nodes, image.secrets))


def _weights(name: str, namespace: NamespaceWorkloads) -> dict[Group, Counter[str]]:
    weights: dict[Group, Counter[str]] = defaultdict(Counter)
    for workload in namespace.workloads:
        for need in needs_of(name, namespace, workload):
            factor = _SELECTIVE_FACTOR if need.group.nodes.selects_nodes else 1
            weights[need.group][need.ref] += need.role.value * workload.replicas * factor
    return weights
