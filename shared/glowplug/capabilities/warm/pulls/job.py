"""The Job that pulls images onto one node: how it is made, and how it is read back."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence

from msgspec import Struct, field

from glowplug.capabilities.warm.nodes.node import Node
from glowplug.capabilities.warm.records import NAME
from glowplug.cluster.kinds import Json
from glowplug.config.common import Common
from glowplug.reconcile import ownership, pods
from glowplug.reconcile.jobs import Container, Job, Pod
from glowplug.reconcile.limit_ranges import AUTOPILOT, Bounds
from glowplug.reconcile.times import is_in_future
from glowplug.wording import some

SPEC_ANNOTATION = f"{ownership.DOMAIN}/pull"

_AUTOPILOT_NODE_PREFIX = "gk3-"
_SLOWEST_BYTES_PER_SECOND = 2_000_000
_SECONDS_PER_FURTHER_IMAGE = 5
_GRACE_SECONDS = 120  # We end a late Job before Kubernetes fails it, since a failed Job sets off alerts.


class PodOptions(Struct, frozen=True):
    """What the configuration and the cluster ask of each of our pods."""

    common: Common
    user: int | None
    bounds: Sequence[Bounds] = ()


class Cost(Struct, frozen=True):
    """What pulling one image adds to a namespace's bytes for the day."""

    namespace: str
    size: int


class PullSpec(Struct, frozen=True):
    """What a Job was made for. It is stored as JSON in the Job's annotation."""

    node: str
    uid: str

    slot_group: str
    """The group of slots that the Job takes one of. It is empty for a gated node's Job, which takes none."""

    at: float
    """When it was planned, by the same clock that its deadline is checked with."""

    seconds: int

    images: Mapping[str, str]
    """From reference to image key, in the order of the containers."""

    costs: Mapping[str, Cost] = field(default_factory=dict)
    """By reference, for the images that count towards a daily limit."""


class Pull(Struct, frozen=True):
    job: Job
    spec: PullSpec
    pod: Pod | None = None

    refusal: str = ""
    """Why admission or a quota refused the Job or its pod."""

    @property
    def exists(self) -> bool:
        """False if the Job itself was refused."""
        return bool(self.job.target.uid)

    @property
    def is_running(self) -> bool:
        """A sidecar that admission has added does not count, since it may never end."""
        if self.pod is None:
            return False
        for container in self.pod.containers:
            is_ours = container.name == pods.HELPER or is_image_container(container)
            if is_ours and container.state == "running":
                return True
        return False

    def started(self, now: float) -> float:
        if is_in_future(self.spec.at, now):
            return self.job.created  # The clock that planned it was ahead.
        return self.spec.at

    def containers(self) -> dict[str, Container]:
        """By the reference that each was made for. Admission may have changed a container's own image."""
        if self.pod is None:
            return {}
        by_name = {container.name: container for container in self.pod.containers}
        by_ref = {}
        for position, ref in enumerate(self.spec.images):
            name = _container_name(position)
            if name in by_name:
                by_ref[ref] = by_name[name]
        return by_ref


def encode_spec(spec: PullSpec) -> str:
    stored = {
        "node": spec.node,
        "uid": spec.uid,
        "pool": spec.slot_group,
        "at": spec.at,
        "seconds": spec.seconds,
        "images": dict(spec.images),
    }
    if spec.costs:
        stored["costs"] = {ref: [cost.namespace, cost.size] for ref, cost in spec.costs.items()}
    return json.dumps(stored)


def read_spec(annotations: Mapping[str, str]) -> PullSpec:
    """A Job that has lost its annotation belongs to no node, and so it gets removed."""
    try:
        stored = json.loads(annotations[SPEC_ANNOTATION])
        return PullSpec(
            node=stored["node"],
            uid=stored["uid"],
            slot_group=stored["pool"],
            at=float(stored["at"]),
            seconds=int(stored["seconds"]),
            images=dict(stored["images"]),
            costs={ref: Cost(name, int(size)) for ref, (name, size) in dict(stored.get("costs", {})).items()},
        )
    except (KeyError, TypeError, ValueError):
        return PullSpec(node="", uid="", slot_group="", at=0, seconds=0, images={})


def deadline_seconds(timeout: float, sizes: Sequence[int]) -> int:
    """How long a Job may take for images of these sizes. An unknown size is 0, and doubles the timeout."""
    seconds = timeout if all(sizes) else 2 * timeout
    seconds += sum(sizes) / _SLOWEST_BYTES_PER_SECOND
    seconds += (len(sizes) - 1) * _SECONDS_PER_FURTHER_IMAGE
    return round(seconds)


def slot_name(group: str, slot: int) -> str:
    return f"warm-{ownership.dns_label(group, 45)}-{slot}"


def gate_name(node: Node) -> str:
    return f"gate-{ownership.fingerprint(node.uid, 16)}"


def job(namespace: str, name: str, spec: PullSpec, secrets: Iterable[str], options: PodOptions) -> Json:
    # Pulling the tag with `Always` moves it on the node. A pull by digest would leave the tag stale.
    template = pod_template(spec.node, spec.images, secrets, options, "Always")
    annotations = {SPEC_ANNOTATION: encode_spec(spec)}
    return pods.job(NAME, namespace, name, template, spec.seconds + _GRACE_SECONDS, annotations)


def pod_template(
    node: str, refs: Iterable[str], secrets: Iterable[str], options: PodOptions, pull_policy: str
) -> Json:
    containers = [pods.quick_helper(options.common)]
    for position, ref in enumerate(refs):
        containers.append(pods.container(_container_name(position), ref, ["true"], pull_policy))

    template = pods.template(
        options.common,
        ownership.labels(NAME),
        containers,
        secrets,
        options.user,
        nodeName=node,
        tolerations=[{"operator": "Exists"}],
    )
    bounds = list(options.bounds)
    if node.startswith(_AUTOPILOT_NODE_PREFIX):
        bounds += AUTOPILOT
    pods.adapt(template, bounds)
    return template


def is_image_container(container: Container) -> bool:
    """Admission may add containers of its own to the pod."""
    prefix, _, position = container.name.partition("-")
    return prefix == "image" and position.isdigit()


def summary(names: Collection[str]) -> str:
    return some(names, most=3)


def _container_name(position: int) -> str:
    return f"image-{position}"
