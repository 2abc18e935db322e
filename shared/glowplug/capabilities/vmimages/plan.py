"""Decides the next step. A pass takes at most one that writes the record; runs.py says why that is safe."""

from dataclasses import replace

from glowplug.capabilities.vmimages import runs
from glowplug.capabilities.vmimages.next_job import Task, next_task
from glowplug.capabilities.vmimages.records import Image
from glowplug.capabilities.vmimages.snapshot import PEER_CONFIG, SUBJECT, Snapshot
from glowplug.capabilities.vmimages.sweep import KEPT_PODS, sweep
from glowplug.errors import Unavailable
from glowplug.reconcile.outcome import Outcome, done, waiting
from glowplug.reconcile.plan import Plan


def plan(snapshot: Snapshot) -> Plan:
    result = work(snapshot)
    result.outcomes += _notices(snapshot)
    return result


def work(snapshot: Snapshot, kept_pods: int = KEPT_PODS) -> Plan:
    result = sweep(snapshot, kept_pods)
    result += _advance(snapshot)
    # Each step makes way for the next, unless it is one that will only be refused again.
    if result.steps and all(isinstance(error, Unavailable) for error in snapshot.refusals):
        result.outcomes.append(waiting(SUBJECT, "Working", after=2 if snapshot.refusals else 0))
    return result


def _advance(snapshot: Snapshot) -> Plan:
    state = snapshot.state
    if state.run:
        return runs.follow(snapshot, state.run)
    fresh = next((image for image in state.images if not image.offered), None)
    if fresh and snapshot.wanted is not False and snapshot.peer.config:
        return _offer(snapshot, fresh)
    task = next_task(snapshot)
    if isinstance(task, Task):
        return runs.start(snapshot, task)
    if task:
        return Plan(outcomes=[task])
    if (
        state.setback
        and state.setback.run.verb == "create"
        and snapshot.wanted is not None
        and not snapshot.jobs
    ):
        return runs.step("FailureForgotten", snapshot.record.save(replace(state, setback=None)))
    return Plan()


def _offer(snapshot: Snapshot, image: Image) -> Plan:
    """Writes the id once, and only into an empty key: what the user puts there, or takes away, stands."""
    images = tuple(replace(each, offered=True) if each == image else each for each in snapshot.state.images)
    note = snapshot.record.save(replace(snapshot.state, images=images))
    if snapshot.peer.value(image.key):
        return runs.step("ImageNoted", note)
    message = f"{image.key} in {PEER_CONFIG} is {image.id}"
    return runs.step("ImageReady", runs.set_key(snapshot, image.key, image.id) + note, message, snapshot)


def _notices(snapshot: Snapshot) -> list[Outcome]:
    if snapshot.wanted is None:
        fix = "Install the sandboxed-containers operator, or set vmImages.state."
        return [done(SUBJECT, "NoKataConfigApi", "the cluster has no KataConfig API", fix=fix)]
    if not snapshot.provider:
        message, fix = "no Infrastructure names the cloud", "Set vmImages.provider."
        return [waiting(SUBJECT, "ProviderUnknown", message, after=None, fix=fix)] if snapshot.wanted else []
    if not snapshot.settings.cloud(snapshot.provider):
        fix = "To build there, add it to vmImages.providers."
        return [done(SUBJECT, "Skipped", f"there are no pod VM images for {snapshot.provider}", fix=fix)]
    ours = [image.id for image in snapshot.state.images]
    if not snapshot.wanted:
        theirs = snapshot.image_id and snapshot.image_id not in ours
        return (
            [done(snapshot.image_id, "NotOurs", "Glowplug did not build it, so it stays")] if theirs else []
        )
    notices = [
        done(image.id, "Unused", "it is no longer in use, and is deleted once no image is wanted")
        for image in snapshot.state.images
        if image.offered and image.id != snapshot.image_id
    ]
    if (setback := snapshot.state.setback) and setback.run.image.id == snapshot.image_id != "":
        fix = f"If it no longer boots, clear {setback.run.image.key} to build another."
        notices.append(done(snapshot.image_id, "DeletionFailed", "a try at deleting it failed", fix=fix))
    return notices
