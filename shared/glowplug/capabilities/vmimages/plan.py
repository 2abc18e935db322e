"""Decides the next step. A pass takes at most one that writes the record; runs.py says why that is safe."""

from dataclasses import replace

from glowplug.capabilities.vmimages import runs
from glowplug.capabilities.vmimages.next_job import Task, next_task
from glowplug.capabilities.vmimages.records import Image
from glowplug.capabilities.vmimages.snapshot import PEER_CONFIG, SUBJECT, World
from glowplug.capabilities.vmimages.sweep import KEPT_PODS, sweep
from glowplug.errors import Unavailable
from glowplug.reconcile.outcome import Outcome, done, waiting
from glowplug.reconcile.plan import Plan


def plan(world: World) -> Plan:
    result = work(world)
    result.outcomes += _notices(world)
    return result


def work(world: World, kept_pods: int = KEPT_PODS) -> Plan:
    result = sweep(world, kept_pods)
    result += _advance(world)
    # Each step makes way for the next, unless it is one that will only be refused again.
    if result.steps and all(isinstance(error, Unavailable) for error in world.refusals):
        result.outcomes.append(waiting(SUBJECT, "Working", after=2 if world.refusals else 0))
    return result


def _advance(world: World) -> Plan:
    state = world.state
    if state.run:
        return runs.follow(world, state.run)
    fresh = next((image for image in state.images if not image.offered), None)
    if fresh and world.wanted is not False and world.peer.config:
        return _offer(world, fresh)
    task = next_task(world)
    if isinstance(task, Task):
        return runs.start(world, task)
    if task:
        return Plan(outcomes=[task])
    if state.setback and state.setback.run.verb == "create" and world.wanted is not None and not world.jobs:
        return runs.step("FailureForgotten", world.record.save(replace(state, setback=None)))
    return Plan()


def _offer(world: World, image: Image) -> Plan:
    """Writes the id once, and only into an empty key: what the user puts there, or takes away, stands."""
    images = tuple(replace(each, offered=True) if each == image else each for each in world.state.images)
    note = world.record.save(replace(world.state, images=images))
    if world.peer.value(image.key):
        return runs.step("ImageNoted", note)
    message = f"{image.key} in {PEER_CONFIG} is {image.id}"
    return runs.step("ImageReady", runs.set_key(world, image.key, image.id) + note, message, world)


def _notices(world: World) -> list[Outcome]:
    if world.wanted is None:
        fix = "Install the sandboxed-containers operator, or set vmImages.state."
        return [done(SUBJECT, "NoKataConfigApi", "the cluster has no KataConfig API", fix=fix)]
    if not world.provider:
        message, fix = "no Infrastructure names the cloud", "Set vmImages.provider."
        return [waiting(SUBJECT, "ProviderUnknown", message, after=None, fix=fix)] if world.wanted else []
    if not world.settings.cloud(world.provider):
        fix = "To build there, add it to vmImages.providers."
        return [done(SUBJECT, "Skipped", f"there are no pod VM images for {world.provider}", fix=fix)]
    ours = [image.id for image in world.state.images]
    if not world.wanted:
        theirs = world.image_id and world.image_id not in ours
        return [done(world.image_id, "NotOurs", "Glowplug did not build it, so it stays")] if theirs else []
    notices = [
        done(image.id, "Unused", "it is no longer in use, and is deleted once no image is wanted")
        for image in world.state.images
        if image.offered and image.id != world.image_id
    ]
    if (setback := world.state.setback) and setback.run.image.id == world.image_id != "":
        fix = f"If it no longer boots, clear {setback.run.image.key} to build another."
        notices.append(done(world.image_id, "DeletionFailed", "a try at deleting it failed", fix=fix))
    return notices
