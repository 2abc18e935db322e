"""What is known of the pod that an Event is about. Of a pod that is gone, only the name is left."""

import re
from sys import intern

from msgspec import Struct

from glowplug.cluster.kinds import Json
from glowplug.cluster.units import parse_time
from glowplug.reconcile.ownership import is_ours
from glowplug.reconcile.starts.events import PulledEvent

_CONTAINER_LISTS = ("initContainers", "containers", "ephemeralContainers")

# A Deployment adds a hash to the name of each ReplicaSet, and a CronJob adds the minute to that of each Job.
_REVISION = r"-(?:[bcdf4-9]{6,10}|[0-9]{8})"
_OWNER_SUFFIX = re.compile(rf"{_REVISION}$")
_POD_OF_REVISION = re.compile(rf"{_REVISION}-[a-z0-9]{{5}}$")
# These are what `generateName` and a StatefulSet add.
_POD_SUFFIX = re.compile(r"-(?:[bcdfghj-np-tv-xz24-9]{5}|[0-9]+)$")

_OUR_POD_PREFIXES = ("warm-", "gate-", "glowplug-")
_OUR_CONTAINER = re.compile(r"helper|image-[0-9]+")


class Pod(Struct, frozen=True):
    uid: str
    workload: str
    created: float
    is_ours: bool

    always_pulled: tuple[str, ...]
    """Its images with `imagePullPolicy: Always`."""

    @staticmethod
    def parse(body: Json) -> "Pod":
        metadata = body["metadata"]
        always_pulled = []
        for key in _CONTAINER_LISTS:
            for container in body["spec"].get(key) or ():
                if container.get("imagePullPolicy") == "Always":
                    always_pulled.append(intern(container.get("image", "").strip()))
        return Pod(
            uid=metadata["uid"],
            workload=intern(f"{metadata['namespace']}/{_workload_name(metadata)}"),
            created=parse_time(metadata.get("creationTimestamp")),
            is_ours=is_ours(body),
            always_pulled=tuple(always_pulled),
        )


def workload_of(event: PulledEvent, pod: Pod | None) -> str:
    """As namespace/name."""
    if pod:
        return pod.workload
    return f"{event.namespace}/{_without_suffix(event.pod_name)}"


def is_our_pod(event: PulledEvent, pod: Pod | None, own_namespace: str) -> bool:
    if pod and pod.is_ours:
        return True
    if not event.pod_name.startswith(_OUR_POD_PREFIXES):
        return False
    if pod:
        # The pods of `glowplug serve` have only their name to show it.
        return pod.workload == f"{own_namespace}/glowplug"
    # The container's name also gives away the pods of an installation in another namespace.
    return event.namespace == own_namespace or bool(_OUR_CONTAINER.fullmatch(event.container))


def is_named_by_deployment_or_cron_job(pod_name: str) -> bool:
    return bool(_POD_OF_REVISION.search(pod_name))


def controller_of(metadata: Json) -> Json | None:
    owners = metadata.get("ownerReferences") or ()
    return next((owner for owner in owners if owner.get("controller")), None)


def _workload_name(metadata: Json) -> str:
    owner = controller_of(metadata)
    if owner is None or owner["kind"] == "Node":
        return _without_suffix(metadata["name"])
    if owner["kind"] in ("ReplicaSet", "Job"):
        return _OWNER_SUFFIX.sub("", owner["name"])
    return _without_suffix(owner["name"])


def _without_suffix(name: str) -> str:
    if is_named_by_deployment_or_cron_job(name):
        return _POD_OF_REVISION.sub("", name)
    return _POD_SUFFIX.sub("", name)
