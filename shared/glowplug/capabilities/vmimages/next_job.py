"""Which Job is called for next, if any, and what keeps it from starting."""

import json
from dataclasses import dataclass, field

from glowplug.capabilities.vmimages import manifests
from glowplug.capabilities.vmimages.records import NAME, Image, Run, Verb
from glowplug.capabilities.vmimages.snapshot import (
    CREDENTIAL,
    HELD,
    PEER_CONFIG,
    PEER_SECRET,
    RUN,
    SUBJECT,
    Snapshot,
)
from glowplug.cluster.kinds import JOB, Json
from glowplug.reconcile import ownership
from glowplug.reconcile.outcome import Outcome, failed, from_error, waiting

# What the API server adds to a Job, and refuses in a new one. A manifest saved with kubectl has them.
_GENERATED = (
    "controller-uid",
    "job-name",
    "batch.kubernetes.io/controller-uid",
    "batch.kubernetes.io/job-name",
)
# A time to live would delete the pod, and the id with it, while the functions are down.
_DROPPED = ("ttlSecondsAfterFinished", "selector", "manualSelector")


@dataclass(frozen=True)
class Task:
    run: Run
    manifest: Json = field(repr=False)


def next_task(snapshot: Snapshot) -> Task | Outcome | None:
    """An outcome says why the Job that is called for cannot start."""
    if snapshot.wanted is False and snapshot.state.images:
        return task(snapshot, "delete", snapshot.state.images[0])
    cloud = snapshot.settings.cloud(snapshot.provider)
    if snapshot.wanted and cloud and not snapshot.image_id:
        return task(
            snapshot,
            "create",
            Image(snapshot.provider, snapshot.settings.vm_type, cloud.key, _build(snapshot)),
        )
    return None


def task(snapshot: Snapshot, verb: Verb, image: Image) -> Task | Outcome:
    if not (cloud := snapshot.settings.cloud(image.provider)):
        message = f"{image.id} cannot be deleted, since the provider {image.provider} is no longer configured"
        return failed(SUBJECT, "UnknownProvider", message, fix="Put it back under vmImages.providers.")
    missing = [key for key in cloud.required if not snapshot.peer.has(key)]
    if verb == "create" and not snapshot.peer.config:
        missing.insert(0, f"the ConfigMap {PEER_CONFIG}")
    if missing:
        fix = f"Set them in the ConfigMap {PEER_CONFIG} or the Secret {PEER_SECRET}, in {snapshot.namespace}."
        return waiting(SUBJECT, "SettingsMissing", f"missing: {', '.join(missing)}", after=None, fix=fix)
    try:
        manifest = manifests.manifest(snapshot, verb, image)
    except manifests.BadManifest as error:
        return from_error(SUBJECT, error)
    values = {key: value for key, value in snapshot.peer.values.items() if key != image.key}
    plain = {key: value for key, value in values.items() if not CREDENTIAL.search(key)}
    recipe = _fingerprint(verb, image.id, manifest, snapshot.settings.model_dump(mode="json"), plain)
    inputs = _fingerprint(recipe, values, snapshot.peer.secret_fingerprint)
    return Task(Run(verb, image, inputs, recipe), manifest)


def held_job(snapshot: Snapshot, task: Task, number: int) -> Json:
    """The manifest, marked as ours, told what to work on, and suspended."""
    manifest = json.loads(json.dumps(task.manifest))
    for container in manifests.containers(manifest):
        _set_environment(snapshot, task.run, container)
    metadata, spec = manifest["metadata"], manifest["spec"]
    template = spec["template"].get("metadata") or {}
    spec["template"]["metadata"] = template | {"labels": _labels(template) | ownership.labels(NAME)}
    spec = {key: value for key, value in spec.items() if key not in _DROPPED and value is not None}
    return ownership.new_object(
        JOB,
        NAME,
        snapshot.namespace,
        metadata["name"],
        more_labels=_labels(metadata),
        annotations={**(metadata.get("annotations") or {}), RUN: str(number), HELD: "true"},
        spec={"activeDeadlineSeconds": int(snapshot.settings.timeout), **spec, "suspend": True},
    )


def _fingerprint(*parts: object) -> str:
    return ownership.fingerprint(json.dumps(parts, sort_keys=True))


def _build(snapshot: Snapshot) -> str:
    """The tag of the image to come. The ConfigMap's UID tells clusters apart that share a cloud account."""
    state, settings = snapshot.state, snapshot.settings
    earlier = state.run or (state.setback and state.setback.run)
    source = ownership.fingerprint(f"{settings.source_image} {settings.vm_type}", 6)
    if earlier and earlier.verb == "create" and earlier.image.build.startswith(source):
        return earlier.image.build
    return source + ownership.fingerprint(
        f"{snapshot.peer.config and snapshot.peer.config.uid} {snapshot.now} {state.runs}"
    )


def _set_environment(snapshot: Snapshot, run: Run, container: Json) -> None:
    ours = {
        "GLOWPLUG_BUILD": run.image.build,
        "GLOWPLUG_VM_TYPE": run.image.vm_type,
        "GLOWPLUG_SOURCE_IMAGE": snapshot.settings.source_image,
        "GLOWPLUG_SOURCE_REGION": snapshot.settings.source_region,
    }
    if run.verb == "delete":  # Whatever the ConfigMap says by now: `env` wins over `envFrom`.
        ours[run.image.key] = run.image.id
    theirs = [entry for entry in container.get("env") or () if entry.get("name") not in ours]
    named = [*ours, *(entry.get("name") for entry in theirs)]
    shadowed = _shadowed(snapshot) if container.get("envFrom") else {}
    container["env"] = [
        *({"name": name, "value": value} for name, value in ours.items()),
        *({"name": name, "valueFrom": source} for name, source in shadowed.items() if name not in named),
        *theirs,
    ]


def _shadowed(snapshot: Snapshot) -> dict[str, Json]:
    """Keys that are blank in one of the two objects. With `envFrom` alone, the blank might win."""
    peer = snapshot.peer
    return {
        key: {"secretKeyRef": {"name": PEER_SECRET, "key": key}}
        if in_secret
        else {"configMapKeyRef": {"name": PEER_CONFIG, "key": key}}
        for key, in_secret in sorted(peer.in_secret.items())
        if key in peer.values and in_secret != bool(peer.value(key))
    }


def _labels(metadata: Json) -> dict[str, str]:
    return {key: value for key, value in (metadata.get("labels") or {}).items() if key not in _GENERATED}
