"""Decides which Job should run next, or says why that Job cannot run."""

import json

from glowplug.capabilities.vmimages.manifests import find_manifest
from glowplug.capabilities.vmimages.peer_pods import PEER_CONFIG, PEER_SECRET, is_credential
from glowplug.capabilities.vmimages.providers import BUILT_IN
from glowplug.capabilities.vmimages.records import Image, JobClaim, Verb
from glowplug.capabilities.vmimages.settings import Provider
from glowplug.capabilities.vmimages.snapshot import SUBJECT, Snapshot
from glowplug.capabilities.vmimages.user_manifests import BadManifest, has_result_container
from glowplug.cluster.kinds import Json
from glowplug.reconcile import ownership
from glowplug.reconcile.outcome import Outcome, failed, from_error, waiting
from glowplug.sensitive import Sensitive


class DesiredJob(Sensitive, frozen=True):
    claim: JobClaim
    manifest: Json


def next_job(snapshot: Snapshot) -> DesiredJob | Outcome | None:
    """Returns None if no Job is needed, and an Outcome if one is needed but cannot run."""
    if snapshot.wanted is False and snapshot.state.images:
        return desired_job(snapshot, "delete", snapshot.state.images[0])

    provider = snapshot.provider
    if snapshot.wanted and provider and (not snapshot.image_id or snapshot.is_outdated):
        image = Image(
            provider=snapshot.provider_name,
            vm_type=snapshot.settings.vm_type,
            key=provider.key,
            build=_build_tag(snapshot),
            source_digest=snapshot.source_digest,
            replaces=snapshot.image_id,
        )
        return desired_job(snapshot, "create", image)
    return None


def desired_job(snapshot: Snapshot, verb: Verb, image: Image) -> DesiredJob | Outcome:
    provider = snapshot.settings.find_provider(image.provider)
    if provider is None:
        message = f"{image.id} cannot be deleted, since the provider {image.provider} is no longer configured"
        return failed(SUBJECT, "UnknownProvider", message, fix="Put it back under vmImages.providers.")

    missing = _missing_settings(snapshot, verb, image.provider, provider)
    if missing:
        fix = f"Set them in the ConfigMap {PEER_CONFIG} or the Secret {PEER_SECRET}, in {snapshot.namespace}."
        return waiting(SUBJECT, "SettingsMissing", f"missing: {', '.join(missing)}", after=None, fix=fix)

    try:
        manifest = find_manifest(snapshot, verb, image)
    except BadManifest as error:
        return from_error(SUBJECT, error)
    return DesiredJob(_claim_for(snapshot, verb, image, manifest), manifest)


def _missing_settings(snapshot: Snapshot, verb: Verb, name: str, provider: Provider) -> list[str]:
    missing = []
    if verb == "create" and snapshot.peer.config is None:
        # The new image's id would have nowhere to go.
        missing.append(f"the ConfigMap {PEER_CONFIG}")
    built_in = BUILT_IN.get(name)
    waived: tuple[str, ...] = ()
    if built_in and all(map(snapshot.peer.has, built_in.keyless_login)):
        waived = built_in.stored_login
    for key in provider.required:
        if not snapshot.peer.has(key) and key not in waived:
            missing.append(key)
    return missing


def _claim_for(snapshot: Snapshot, verb: Verb, image: Image, manifest: Json) -> JobClaim:
    # The id is a result of the Job, and not one of its inputs.
    config_data = dict(snapshot.peer.config_data)
    config_data.pop(image.key, None)
    without_credentials = {key: value for key, value in config_data.items() if not is_credential(key)}

    settings = snapshot.settings.model_dump(mode="json")
    # Stored hashes must stay valid, so a setting that the first release lacked is left out.
    del settings["source_pull_secret"]
    if image.source_digest:
        settings["source_digest"] = image.source_digest
    recipe = _hash(verb, image.id, manifest, settings, without_credentials)
    inputs = _hash(recipe, config_data, snapshot.peer.secret_hash)
    job_writes_id = verb == "create" and not has_result_container(manifest)
    return JobClaim(verb, image, inputs, recipe, job_writes_id=job_writes_id)


def _hash(*parts: object) -> str:
    return ownership.fingerprint(json.dumps(parts, sort_keys=True))


def _build_tag(snapshot: Snapshot) -> str:
    """The tag for the next image. A retry from the same source keeps the tag, so that it can resume."""
    state = snapshot.state
    settings = snapshot.settings
    source_hash = ownership.fingerprint(
        f"{settings.source_image}{snapshot.source_digest} {settings.vm_type}", 6
    )

    previous = state.claim
    if previous is None and state.last_failure:
        previous = state.last_failure.claim
    if previous and previous.verb == "create" and previous.image.build.startswith(source_hash):
        return previous.image.build

    # The ConfigMap's UID keeps apart the tags of clusters that share a cloud account.
    config_uid = snapshot.peer.config.uid if snapshot.peer.config else None
    return source_hash + ownership.fingerprint(f"{config_uid} {snapshot.now} {state.runs}")
