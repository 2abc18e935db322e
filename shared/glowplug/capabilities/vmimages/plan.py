"""Decides what to do next. A pass has at most one step that writes the record; claims.py explains why."""

from msgspec.structs import replace

from glowplug.capabilities.vmimages import claims, conditions
from glowplug.capabilities.vmimages.backup import backup_step, restore_step
from glowplug.capabilities.vmimages.claims import one_step
from glowplug.capabilities.vmimages.cleanup import KEPT_PODS, plan_cleanup
from glowplug.capabilities.vmimages.next_job import DesiredJob, next_job
from glowplug.capabilities.vmimages.peer_pods import PEER_CONFIG
from glowplug.capabilities.vmimages.records import Image
from glowplug.capabilities.vmimages.snapshot import SUBJECT, Snapshot
from glowplug.errors import Unavailable
from glowplug.reconcile.outcome import waiting
from glowplug.reconcile.plan import Plan

_RETRY_SECONDS = 2


def plan(snapshot: Snapshot) -> Plan:
    restore = restore_step(snapshot.record, snapshot.backup)
    repair = restore or backup_step(snapshot.record, snapshot.backup)
    if repair:
        # This pass does none of the work, so another must follow even after a refusal.
        return Plan([repair], [waiting(SUBJECT, "Working", after=0)])

    result = plan_work(snapshot, KEPT_PODS)
    result.outcomes += conditions.notices(snapshot)
    return result


def plan_work(snapshot: Snapshot, kept_pods: int) -> Plan:
    result = plan_cleanup(snapshot, kept_pods)
    result += _next_step(snapshot)
    return _with_next_pass(snapshot, result)


def _with_next_pass(snapshot: Snapshot, result: Plan) -> Plan:
    """Each step makes the next one possible, so this asks for another pass, unless a write was refused."""
    was_refused = any(not isinstance(error, Unavailable) for error in snapshot.write_errors)
    if result.steps and not was_refused:
        delay = _RETRY_SECONDS if snapshot.write_errors else 0
        result.outcomes.append(waiting(SUBJECT, "Working", after=delay))
    return result


def _next_step(snapshot: Snapshot) -> Plan:
    state = snapshot.state
    digest = snapshot.source_reading
    if isinstance(digest, str) and digest not in ("", snapshot.source_digest) and snapshot.provider:
        return _record_source(snapshot, digest)
    if state.claim:
        return claims.follow_claim(snapshot, state.claim)

    new_images = [image for image in state.images if not image.offered]
    if new_images and snapshot.wanted is not False and snapshot.peer.config:
        return _publish_id(snapshot, new_images[0])

    desired = next_job(snapshot)
    if isinstance(desired, DesiredJob):
        return claims.make_claim(snapshot, desired)
    if desired is not None:
        return Plan(outcomes=[desired])

    if _failed_build_no_longer_matters(snapshot):
        return one_step("FailureForgotten", snapshot.save(replace(state, setback=None)))
    return Plan()


def _record_source(snapshot: Snapshot, digest: str) -> Plan:
    # An image from before the source could be looked up is taken to be current. A build costs money.
    images = [replace(image, source_digest=image.source_digest or digest) for image in snapshot.state.images]
    source = snapshot.settings.source_image
    state = replace(snapshot.state, images=tuple(images), source_image=source, source_digest=digest)
    return one_step("SourceResolved", snapshot.save(state), f"{source} is {digest}")


def _publish_id(snapshot: Snapshot, image: Image) -> Plan:
    """Writes the id only once, and never over a value of the user's, so that their changes to it last."""
    images = list(snapshot.state.images)
    images[images.index(image)] = replace(image, offered=True)
    save_record = snapshot.save(replace(snapshot.state, images=tuple(images)))
    if snapshot.peer.config_value(image.key) not in ("", image.replaces):
        return one_step("ImageNoted", save_record)

    set_id = snapshot.peer.set_key(image.key, image.id)
    message = f"{image.key} in {PEER_CONFIG} is {image.id}"
    return one_step("ImageReady", set_id + save_record, message, about=snapshot.peer.config)


def _failed_build_no_longer_matters(snapshot: Snapshot) -> bool:
    """Asked only when no Job is needed."""
    last_failure = snapshot.state.last_failure
    if last_failure is None or last_failure.claim.verb != "create":
        return False
    # The cleanup needs the failure until the failed Job is gone, in order to keep its pods.
    return snapshot.wanted is not None and not snapshot.jobs
