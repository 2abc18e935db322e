"""The Job that runs a catalog's image, idle, so that its files can be read from the node."""

import json
from dataclasses import replace

from glowplug.capabilities.catalogs import records, resource
from glowplug.capabilities.catalogs.directory import DEFAULT_DIRECTORY
from glowplug.capabilities.catalogs.state import State
from glowplug.cluster.kinds import Json, ObjectRef
from glowplug.cluster.units import show_time
from glowplug.config.common import Common
from glowplug.reconcile import ownership, pods
from glowplug.reconcile.jobs import Container, Pod
from glowplug.registry.reference import ImageRef, is_digest

CONTAINER = "catalog"
ROUND = f"{ownership.DOMAIN}/round"
STARTED = f"{ownership.DOMAIN}/started"  # By the functions' clock, which need not be the API server's.

_IDLE_SECONDS = 1800
_DEADLINE_SECONDS = 3600


def job_name(catalog: str) -> str:
    return ownership.dns_label(records.PREFIX + catalog)


def directory(state: State) -> str:
    return state.source.directory or DEFAULT_DIRECTORY


def manifest(
    state: State, owner: ObjectRef | None, namespace: str, common: Common, user: int | None, now: float
) -> Json:
    """Its ROUND tells it from a Job that was made for another source, push or check."""
    source = state.source
    labels = ownership.labels(records.NAME)
    if owner:
        labels[f"{resource.KIND.group}/owner-kind"] = owner.kind.name
        labels[f"{resource.KIND.group}/owner-name"] = _label_value(owner.name)
    container = pods.container(CONTAINER, source.ref, ["sleep", str(_IDLE_SECONDS)])
    secrets = filter(None, [source.pull_secret])
    # It is still running when it is deleted, and with no grace period that would be by force.
    spec = {"nodeSelector": {"kubernetes.io/os": "linux"}, "terminationGracePeriodSeconds": 1}
    user = 0 if source.as_root else user
    pod = pods.template(common, labels, [container], secrets, user, [pods.helper(common)], **spec)
    mark = ownership.fingerprint(
        json.dumps([pod, source.owner, source.directory, state.pushed, state.checked], sort_keys=True)
    )
    marks = {ROUND: mark, STARTED: show_time(now)}
    job = pods.job(records.NAME, namespace, job_name(state.name), pod, _DEADLINE_SECONDS, marks)
    if owner:
        kind = {"apiVersion": owner.kind.api_version, "kind": owner.kind.name}
        job["metadata"]["ownerReferences"] = [
            {**kind, "name": owner.name, "uid": owner.uid, "controller": True}
        ]
    return job


def has_failed(pod: Pod) -> bool:
    """A container's end shows a moment before the phase does."""
    is_known = pod.phase in ("Pending", "Running", "Succeeded")
    return not is_known or any(container.exit_code for container in pod.containers)


def resolved(ref: ImageRef, container: Container) -> str:
    """The image that a container runs, by digest, or "" if the kubelet has not said.

    `imageID` may give another repository or index with the same content. It is a true name for the files, but
    its digest need not exist in `ref`'s repository, so it is kept whole and never compared with a registry's.
    """
    name, _, digest = container.image_id.rpartition("://")[2].rpartition("@")
    if not is_digest(digest):
        return ""
    return str(replace(ref, tag="")) if ref.digest else f"{name or ref.name}@{digest}"


def _label_value(name: str) -> str:
    return name if len(name) <= 63 else ownership.dns_label(name)
