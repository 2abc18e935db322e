"""The problems and notices that `vmImages` reports, each with what a person can do about it."""

from collections.abc import Iterator

from msgspec.structs import replace

from glowplug.capabilities.vmimages.peer_pods import PEER_CONFIG
from glowplug.capabilities.vmimages.providers import BUILT_IN
from glowplug.capabilities.vmimages.records import JobClaim
from glowplug.capabilities.vmimages.snapshot import SUBJECT, Snapshot
from glowplug.capabilities.vmimages.user_manifests import USER_JOBS
from glowplug.errors import GlowplugError
from glowplug.reconcile.backoff import Backoff
from glowplug.reconcile.outcome import Outcome, done, failed, waiting

_FIRST_RETRY_SECONDS = 300
_LONGEST_RETRY_SECONDS = 3600

PAUSED = waiting(SUBJECT, "Paused", "no Job starts while Glowplug is paused", after=None)

PROVIDER_UNKNOWN = waiting(
    SUBJECT,
    "ProviderUnknown",
    "no Infrastructure names the cloud",
    after=None,
    fix="Set vmImages.provider.",
)


def backing_off(snapshot: Snapshot, claim: JobClaim) -> Outcome | None:
    """Reports the last failure, until it is time to try the same Job again."""
    tries = snapshot.settings.tries
    backoff = Backoff(_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS, tries)
    failure = snapshot.state.failure_of(claim)
    if failure is None or backoff.remaining(failure, snapshot.now) == 0:
        return None

    message = f"{claim.verb} failed (try {failure.count} of {tries}): {failure.message}"
    fix = (
        f"Read the pod's log: kubectl -n {snapshot.namespace} logs POD --all-containers. "
        f"Any change to vmImages, the Job, {PEER_CONFIG} or its Secret starts the tries again."
    )
    explained = replace(failure, message=message)
    return backoff.outcome(SUBJECT, explained, snapshot.now, fix, snapshot.peer.config)


def id_keeps_vanishing(snapshot: Snapshot, claim: JobClaim) -> Outcome | None:
    """Stops the builds when something, such as a GitOps tool, clears the id after each of them."""
    state = snapshot.state
    # Clearing the key once is how a user asks for a new image, so two builds are always allowed.
    allowed_builds = max(snapshot.settings.tries, 2)
    if state.built_from != claim.recipe or state.builds < allowed_builds:
        return None
    message = f"{claim.image.key} was cleared after each of {state.builds} builds with the same settings"
    fix = f"Have whatever manages {PEER_CONFIG} leave that key alone; then set an id, or change vmImages."
    return failed(SUBJECT, "IdKeepsVanishing", message, fix=fix, about=snapshot.peer.config)


def unsupported_provider(name: str) -> Outcome:
    fix = "To build there, add it to vmImages.providers."
    if name in BUILT_IN:
        fix = f"To build there, put the operator's Jobs into the ConfigMap {USER_JOBS}."
    return done(SUBJECT, "Skipped", f"there are no pod VM images for {name}", fix=fix)


def notices(snapshot: Snapshot) -> Iterator[Outcome]:
    error = snapshot.source_reading
    if isinstance(error, GlowplugError) and snapshot.provider:
        # The Jobs may have a login that we lack, so they still run.
        message = f"{error}; a push of sourceImage starts no build"
        fix = "If the registry needs a login, set vmImages.sourcePullSecret."
        yield waiting(SUBJECT, "SourceUnchecked", message, after=None, fix=fix)
    if snapshot.wanted is None:
        fix = "Install the sandboxed-containers operator, or set vmImages.state."
        yield done(SUBJECT, "NoKataConfigApi", "the cluster has no KataConfig API", fix=fix)
    elif not snapshot.provider_name:
        if snapshot.wanted:
            yield PROVIDER_UNKNOWN
    elif snapshot.provider is None:
        yield unsupported_provider(snapshot.provider_name)
    elif snapshot.wanted:
        yield from _notices_about_built_images(snapshot)
    elif snapshot.image_id and snapshot.image_id not in snapshot.state.image_ids:
        yield done(snapshot.image_id, "NotOurs", "Glowplug did not build it, so it stays")


def _notices_about_built_images(snapshot: Snapshot) -> Iterator[Outcome]:
    in_use = snapshot.image_id
    for image in snapshot.state.images:
        if image.offered and image.id != in_use:
            yield done(image.id, "Unused", "it is no longer in use, and is deleted once no image is wanted")

    last_failure = snapshot.state.last_failure
    if in_use and last_failure and last_failure.claim.image.id == in_use:
        fix = f"If it no longer boots, clear {last_failure.claim.image.key} to build another."
        yield done(in_use, "DeletionFailed", "a try at deleting it failed", fix=fix)
