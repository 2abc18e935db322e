"""Takes one Job from its claim to its end, so that it runs at most once and its id is not lost.

A claim alone is not enough. Whoever finds a claim without a Job must make the Job, since the claimant may
be dead; but the claimant may only be slow, and make it again after the first has run and gone. So:

1. Claim: save the run in the record, under its resourceVersion. One of many wins.
2. Make the Job, suspended. Anyone may, any number of times: it costs nothing.
3. Bind: save that Job's UID in the claim, under the resourceVersion again. One Job is ever bound.
4. Release it, under the Job's resourceVersion. A latecomer's Job is never bound, and is swept unrun.
5. End: save the id, or the failure, and drop the claim in the same write. Only then may the Job go.

Each is one write that the next pass can tell from what it reads, so a kill between any two does no harm.
"""

from dataclasses import replace

from glowplug.capabilities.vmimages.next_job import Task, held_job, next_task
from glowplug.capabilities.vmimages.records import Run, Setback
from glowplug.capabilities.vmimages.snapshot import (
    BOOT_FIPS,
    HELD,
    PEER_CONFIG,
    SUBJECT,
    Failed,
    Running,
    Snapshot,
    Succeeded,
)
from glowplug.cluster.kinds import JOB
from glowplug.reconcile.actions import Action, Create, Delete, Patch
from glowplug.reconcile.backoff import Backoff, Failure
from glowplug.reconcile.outcome import Outcome, failed, waiting
from glowplug.reconcile.plan import Plan, Step

_LOOK_AGAIN = 45.0  # Beyond the horizon: no function waits for a Job.
_FIRST_RETRY, _LONGEST_RETRY = 300, 3600
_PAUSED = waiting(SUBJECT, "Paused", "no Job starts while Glowplug is paused", after=None)


def start(snapshot: Snapshot, task: Task) -> Plan:
    if hindrance := _backing_off(snapshot, task.run) or _going_in_circles(snapshot, task.run):
        return Plan(outcomes=[hindrance])
    if snapshot.paused:
        return Plan(outcomes=[_PAUSED])
    if snapshot.jobs:
        return Plan()  # They are being swept.
    if task.run.verb == "create" and snapshot.fips:
        return step("FipsSet", set_key(snapshot, BOOT_FIPS, "true"), f"{BOOT_FIPS} is true in {PEER_CONFIG}")
    number = snapshot.state.runs + 1
    settings = snapshot.settings.model_dump(mode="json", by_alias=True, exclude_none=True)
    claim = snapshot.record.save(replace(snapshot.state, runs=number, run=task.run, settings=settings))
    return step("Claimed", [*claim, Create(JOB, held_job(snapshot, task, number))])


def follow(snapshot: Snapshot, run: Run) -> Plan:
    match snapshot.verdict:
        case None:
            return _release(snapshot, run)
        case Running(reason, message):
            doing = "Building" if run.verb == "create" else "Deleting"
            return Plan(outcomes=[waiting(SUBJECT, reason or doing, message, after=_LOOK_AGAIN)])
        case Succeeded(image_id):
            return _built(snapshot, run, image_id) if run.verb == "create" else _deleted(snapshot, run)
        case Failed(reason, message):
            failure = Failure.following(_last_failure(snapshot, run), reason, message, snapshot.now)
            ended = replace(snapshot.state, run=None, setback=Setback(run, failure))
            return step("FailureRecorded", snapshot.record.save(ended))


def step(reason: str, actions: list[Action], message: str = "", snapshot: Snapshot | None = None) -> Plan:
    """With `world`, peer-pods-cm gets an Event."""
    return Plan([Step(SUBJECT, reason, actions, message, snapshot.peer.config if snapshot else None)])


def set_key(snapshot: Snapshot, key: str, value: str) -> list[Action]:
    config = snapshot.peer.config
    return [Patch(config, {"data": {key: value}}, snapshot.peer.version)] if config else []


def _release(snapshot: Snapshot, run: Run) -> Plan:
    """Until its Job is released a claim has cost nothing, so it stands only while it is still called for."""
    task, job = next_task(snapshot), snapshot.job
    if not isinstance(task, Task) or task.run.inputs != run.inputs:
        # If the Job has been released meanwhile, its version has changed, and the claim stays.
        unrun: list[Action] = [Delete(job.target, job.version)] if job and run.job_uid else []
        return step("ClaimDropped", unrun + snapshot.record.save(replace(snapshot.state, run=None)))
    if snapshot.paused:
        return Plan(outcomes=[_PAUSED])
    if not job:
        made = Create(JOB, held_job(snapshot, replace(task, run=run), snapshot.state.runs))
        return Plan() if snapshot.jobs else step("JobMade", [made])
    bind = snapshot.record.save(replace(snapshot.state, run=replace(run, job_uid=job.target.uid)))
    release = Patch(
        job.target, {"metadata": {"annotations": {HELD: None}}, "spec": {"suspend": False}}, job.version
    )
    reason = "BuildStarted" if run.verb == "create" else "DeletionStarted"
    return step(reason, [*bind, release], str(job.target), snapshot)


def _built(snapshot: Snapshot, run: Run, image_id: str) -> Plan:
    state = snapshot.state
    images = (*(image for image in state.images if image.id != image_id), replace(run.image, id=image_id))
    builds = state.builds + 1 if state.built_from == run.recipe else 1
    ended = replace(state, run=None, setback=None, images=images, built_from=run.recipe, builds=builds)
    return step("ImageBuilt", snapshot.record.save(ended), image_id, snapshot)


def _deleted(snapshot: Snapshot, run: Run) -> Plan:
    gone = run.image
    # The key first: were the image forgotten first, a kill would leave an id that looks like the user's.
    clear = set_key(snapshot, gone.key, "") if snapshot.peer.value(gone.key) == gone.id else []
    images = tuple(image for image in snapshot.state.images if image.id != gone.id)
    ended = replace(snapshot.state, run=None, setback=None, images=images, built_from="", builds=0)
    return step("ImageDeleted", clear + snapshot.record.save(ended), gone.id, snapshot)


def _last_failure(snapshot: Snapshot, run: Run) -> Failure | None:
    setback = snapshot.state.setback
    return setback.failure if setback and setback.run.inputs == run.inputs else None


def _backing_off(snapshot: Snapshot, run: Run) -> Outcome | None:
    failure, tries = _last_failure(snapshot, run), snapshot.settings.tries
    backoff = Backoff(_FIRST_RETRY, _LONGEST_RETRY, tries)
    if not failure or backoff.remaining(failure, snapshot.now) == 0:
        return None
    message = f"{run.verb} failed (try {failure.count} of {tries}): {failure.message}"
    fix = (
        f"Read the pod's log: kubectl -n {snapshot.namespace} logs POD --all-containers. "
        f"Any change to vmImages, the Job, {PEER_CONFIG} or its Secret starts the tries again."
    )
    return backoff.outcome(
        SUBJECT, replace(failure, message=message), snapshot.now, fix, snapshot.peer.config
    )


def _going_in_circles(snapshot: Snapshot, run: Run) -> Outcome | None:
    """A GitOps tool that keeps blanking the key would otherwise buy one image after another."""
    state = snapshot.state
    if state.built_from != run.recipe or state.builds < max(snapshot.settings.tries, 2):
        return None
    message = f"{run.image.key} was cleared after each of {state.builds} builds with the same settings"
    fix = f"Have whatever manages {PEER_CONFIG} leave that key alone; then set an id, or change vmImages."
    return failed(SUBJECT, "IdKeepsVanishing", message, fix=fix, about=snapshot.peer.config)
