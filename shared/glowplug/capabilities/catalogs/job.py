"""The Job that runs a catalog's image and does nothing, so that we can read its files from the node."""

import json
from collections.abc import Sequence

from msgspec.structs import replace

from glowplug.capabilities.catalogs import records
from glowplug.capabilities.catalogs.directory import DEFAULT_DIRECTORY
from glowplug.capabilities.catalogs.state import Source, State
from glowplug.cluster.kinds import Json, ObjectRef
from glowplug.cluster.units import show_time
from glowplug.config.common import Common
from glowplug.reconcile import ownership, pods
from glowplug.reconcile.jobs import Container, Pod
from glowplug.reconcile.limit_ranges import Bounds
from glowplug.registry.reference import ImageRef, is_digest

CONTAINER = "catalog"

FINGERPRINT = f"{ownership.DOMAIN}/round"
"""This annotation tells the Job that we want now from one that was made for an earlier source or push."""

STARTED = f"{ownership.DOMAIN}/started"
"""This annotation holds the time by our clock, which may differ from the API server's."""

_IDLE_SECONDS = 1800
_DEADLINE_SECONDS = 3600
_MAX_LABEL_LENGTH = 63


def job_name(catalog: str) -> str:
    return ownership.dns_label(records.NAME_PREFIX + catalog)


def directory(source: Source) -> str:
    """A pod cannot see its image's labels, so here the label cannot say where the catalog is."""
    return source.directory or DEFAULT_DIRECTORY


def manifest(
    state: State,
    owner: ObjectRef | None,
    namespace: str,
    common: Common,
    user: int | None,
    bounds: Sequence[Bounds],
    now: float,
) -> Json:
    source = state.source
    pod = _pod_template(source, owner, common, user)
    inputs = [pod, source.owner, source.directory, state.pushed, state.checked]
    annotations = {
        FINGERPRINT: ownership.fingerprint(json.dumps(inputs, sort_keys=True)),
        STARTED: show_time(now),
    }
    # This comes after the fingerprint, so that a changed LimitRange does not restart a running Job.
    pods.adapt(pod, bounds)
    job = pods.job(records.CAPABILITY, namespace, job_name(state.name), pod, _DEADLINE_SECONDS, annotations)
    if owner:
        job["metadata"]["ownerReferences"] = [_owner_reference(owner)]
    return job


def has_failed(pod: Pod) -> bool:
    if pod.phase not in ("Pending", "Running", "Succeeded"):
        return True
    # A container's exit code shows a moment before the pod's phase does.
    return any(container.exit_code for container in pod.containers)


def running_image(ref: ImageRef, container: Container) -> str:
    """The image that a container runs, by digest, or "" if the kubelet has not reported it.

    `imageID` may name another repository or index that has the same content. That is a true name for the
    files, but its digest need not exist in `ref`'s repository. So the name is kept whole, and its digest is
    never compared with a registry's.
    """
    image_id = container.image_id.rpartition("://")[2]  # Docker puts "docker-pullable://" in front.
    repository, _, digest = image_id.rpartition("@")
    if not is_digest(digest):
        return ""
    if ref.digest:
        return str(replace(ref, tag=""))
    return f"{repository or ref.name}@{digest}"


def _pod_template(source: Source, owner: ObjectRef | None, common: Common, user: int | None) -> Json:
    labels = ownership.labels(records.CAPABILITY)
    if owner:
        labels[f"{owner.kind.group}/owner-kind"] = owner.kind.name
        labels[f"{owner.kind.group}/owner-name"] = _label_value(owner.name)
    container = pods.container(CONTAINER, source.ref, ["sleep", str(_IDLE_SECONDS)])
    return pods.template(
        common,
        labels,
        containers=[container],
        pull_secrets=[source.pull_secret] if source.pull_secret else [],
        user=0 if source.as_root else user,
        init=[pods.helper(common)],
        nodeSelector={"kubernetes.io/os": "linux"},
        # The pod is still running when we delete it. With no grace period, that would be a forced deletion.
        terminationGracePeriodSeconds=1,
    )


def _owner_reference(owner: ObjectRef) -> Json:
    return {
        "apiVersion": owner.kind.api_version,
        "kind": owner.kind.name,
        "name": owner.name,
        "uid": owner.uid,
        "controller": True,
    }


def _label_value(name: str) -> str:
    if len(name) > _MAX_LABEL_LENGTH:
        return ownership.dns_label(name)
    return name
