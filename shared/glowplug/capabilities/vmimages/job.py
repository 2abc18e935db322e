"""Turns a manifest into the Job that Glowplug creates: labelled as ours, given its variables, suspended."""

import json

from glowplug.capabilities.vmimages.own_jobs import CLAIM_NUMBER, NOT_STARTED
from glowplug.capabilities.vmimages.peer_pods import BOOT_FIPS, PEER_CONFIG, PEER_SECRET, PeerSettings
from glowplug.capabilities.vmimages.providers import BUILT_IN
from glowplug.capabilities.vmimages.records import NAME, JobClaim
from glowplug.capabilities.vmimages.snapshot import Snapshot
from glowplug.capabilities.vmimages.source import Source
from glowplug.cluster.kinds import JOB, Json
from glowplug.reconcile import ownership

# A manifest that was saved from a cluster has these labels and fields, and a new Job must not.
_GENERATED_LABELS = (
    "controller-uid",
    "job-name",
    "batch.kubernetes.io/controller-uid",
    "batch.kubernetes.io/job-name",
)
_GENERATED_FIELDS = ("selector", "manualSelector")


def suspended_job(snapshot: Snapshot, manifest: Json, claim: JobClaim, claim_number: int) -> Json:
    # Unlike deepcopy, this also separates the parts that the containers of a default Job share.
    manifest = json.loads(json.dumps(manifest))
    for container in all_containers(manifest):
        container["env"] = _environment(snapshot, claim, container)

    metadata = manifest["metadata"]
    annotations = metadata.get("annotations") or {}
    annotations[CLAIM_NUMBER] = str(claim_number)
    annotations[NOT_STARTED] = "true"
    return ownership.new_object(
        JOB,
        NAME,
        snapshot.namespace,
        metadata["name"],
        more_labels=_authored_labels(metadata),
        annotations=annotations,
        spec=_job_spec(manifest["spec"], snapshot.settings.timeout),
    )


def all_containers(job: Json) -> list[Json]:
    pod = job["spec"]["template"]["spec"]
    init_containers = pod.get("initContainers") or ()
    return [*init_containers, *pod["containers"]]


def _job_spec(given: Json, timeout: float) -> Json:
    spec: Json = {"activeDeadlineSeconds": int(timeout)}
    for key, value in given.items():
        if value is not None and key not in _GENERATED_FIELDS:
            spec[key] = value
    # A time to live could delete the pod, and the id in its log, before Glowplug has read it.
    spec.pop("ttlSecondsAfterFinished", None)
    spec["suspend"] = True

    pod_metadata = spec["template"].get("metadata") or {}
    pod_metadata["labels"] = _authored_labels(pod_metadata) | ownership.labels(NAME)
    spec["template"]["metadata"] = pod_metadata
    return spec


def _authored_labels(metadata: Json) -> dict[str, str]:
    labels = metadata.get("labels") or {}
    return {key: value for key, value in labels.items() if key not in _GENERATED_LABELS}


def _environment(snapshot: Snapshot, claim: JobClaim, container: Json) -> list[Json]:
    ours = {
        "GLOWPLUG_BUILD": claim.image.build,
        "GLOWPLUG_VM_TYPE": claim.image.vm_type,
        "GLOWPLUG_SOURCE_IMAGE": snapshot.settings.source_image,
        "GLOWPLUG_SOURCE_REGION": snapshot.settings.source_region,
    }
    if claim.verb == "delete":
        # The ConfigMap may name another image by now, and `env` wins over `envFrom`.
        ours[claim.image.key] = claim.image.id
    ours |= _for_operators_scripts(snapshot, claim)
    theirs = [entry for entry in container.get("env") or () if entry.get("name") not in ours]

    environment: list[Json] = [{"name": name, "value": value} for name, value in ours.items()]
    if container.get("envFrom"):
        already_set = [entry.get("name") for entry in environment + theirs]
        for name, source in _sources_of_half_blank_keys(snapshot.peer).items():
            if name not in already_set:
                environment.append({"name": name, "valueFrom": source})
    return environment + theirs


def _for_operators_scripts(snapshot: Snapshot, claim: JobClaim) -> dict[str, str]:
    """What the operator would set itself, or put into its ConfigMap <provider>-podvm-image-cm."""
    image = claim.image
    variables = {}
    built_in = BUILT_IN.get(image.provider)
    if claim.verb == "delete" and built_in and built_in.delete_variable:
        variables[built_in.delete_variable] = image.id
    if claim.job_writes_id:
        variables["UPDATE_PEERPODS_CM"] = "yes"
        if fips := snapshot.peer.config_value(BOOT_FIPS):
            variables[BOOT_FIPS] = fips
    if source := Source.of(snapshot.settings):
        variables["IMAGE_TYPE"] = "pre-built"
        variables["PODVM_IMAGE_URI"] = source.uri(image.source_digest)
        variables["GLOWPLUG_SOURCE_DIGEST"] = image.source_digest
    return variables


def _sources_of_half_blank_keys(peer: PeerSettings) -> dict[str, Json]:
    """Where to read each key that both the ConfigMap and the Secret have, and one of them leaves blank.

    With `envFrom` alone, the blank value might win.
    """
    sources: dict[str, Json] = {}
    for key in sorted(peer.secret_data.keys() & peer.config_data.keys()):
        in_secret = peer.is_in_secret(key)
        in_config = bool(peer.config_value(key))
        if in_secret and not in_config:
            sources[key] = {"secretKeyRef": {"name": PEER_SECRET, "key": key}}
        elif in_config and not in_secret:
            sources[key] = {"configMapKeyRef": {"name": PEER_CONFIG, "key": key}}
    return sources
