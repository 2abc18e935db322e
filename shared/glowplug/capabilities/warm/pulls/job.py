"""The Job that pulls images onto one node: how it is made, and how it is read back."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass

from glowplug.capabilities.warm.nodes.node import Node
from glowplug.capabilities.warm.records import NAME
from glowplug.cluster.kinds import Json
from glowplug.config.common import Common
from glowplug.reconcile import ownership, pods
from glowplug.reconcile.jobs import Container, Job, Pod
from glowplug.wording import some

SPEC_ANNOTATION = f"{ownership.DOMAIN}/pull"

_SLOWEST = 2_000_000  # Bytes a second.
_SECONDS_EACH = 5
_GRACE_SECONDS = 120  # We end a late Job before Kubernetes fails it, since a failed Job sets off alerts.


@dataclass(frozen=True, slots=True)
class PullSpec:
    """What a Job was made for. It is kept in the Job's annotation."""

    node: str
    uid: str
    pool: str  # Whose slot it takes; empty for a gated node's.
    at: float  # By our own clock, which its deadline goes by too.
    seconds: int
    images: Mapping[str, str]  # From reference to token, in the containers' order.


@dataclass(frozen=True, slots=True)
class Pull:
    job: Job
    order: PullSpec
    pod: Pod | None = None
    refusal: str = ""  # Why admission or a quota refused the Job or its pod.

    @property
    def exists(self) -> bool:
        return bool(self.job.target.uid)

    @property
    def is_running(self) -> bool:
        return self.pod is not None and any(each.state == "running" for each in self.pod.containers)

    def containers(self) -> dict[str, Container]:
        """By the reference that each was made for."""
        by_name = {container.name: container for container in self.pod.containers} if self.pod else {}
        names = ((ref, _container_name(place)) for place, ref in enumerate(self.order.images))
        return {ref: by_name[name] for ref, name in names if name in by_name}


def read_spec(annotations: Mapping[str, str]) -> PullSpec:
    """A Job that has lost its annotation belongs to no node, and so is removed."""
    try:
        given = json.loads(annotations[SPEC_ANNOTATION])
        times = float(given["at"]), int(given["seconds"])
        return PullSpec(given["node"], given["uid"], given["pool"], *times, dict(given["images"]))
    except (KeyError, TypeError, ValueError):
        return PullSpec("", "", "", 0, 0, {})


def seconds_for(base: float, sizes: Sequence[int]) -> int:
    """An image of unknown size gets as long again as the base."""
    return round(base * (1 if all(sizes) else 2) + sum(sizes) / _SLOWEST + _SECONDS_EACH * (len(sizes) - 1))


def slot_name(pool: str, slot: int) -> str:
    return f"warm-{ownership.dns_label(pool, 45)}-{slot}"


def gate_name(node: Node) -> str:
    return f"gate-{ownership.fingerprint(node.uid, 16)}"


def job(
    namespace: str, name: str, order: PullSpec, common: Common, secrets: Sequence[str], user: int | None
) -> Json:
    """Pulling the tag with `Always` is what moves it on the node; a pull by digest would leave it stale."""
    images = [pods.container(_container_name(n), ref, ["true"]) for n, ref in enumerate(order.images)]
    containers = [pods.quick_helper(common), *images]
    placement: Json = {"nodeName": order.node, "tolerations": [{"operator": "Exists"}]}
    template = pods.template(common, ownership.labels(NAME), containers, secrets, user, **placement)
    return pods.job(
        NAME,
        namespace,
        name,
        template,
        order.seconds + _GRACE_SECONDS,
        {SPEC_ANNOTATION: json.dumps(asdict(order))},
    )


def _container_name(place: int) -> str:
    return f"image-{place}"


def summary(refs: Collection[str]) -> str:
    return some(refs, most=3)
