"""Takes one Job from its claim to its end, so that it runs at most once and its image's id is not lost.

A claim in the record is not enough by itself. An invocation that finds a claim without a Job must create the
Job, because the claim's author may have died. But the author may only be slow, and may create the Job again
after the first one has finished and been deleted. So there are five writes:

1. Save the claim in the record. If several invocations try, the resourceVersion lets only one succeed.
2. Create the Job, suspended. This costs nothing, so any invocation may do it, any number of times.
3. Save that Job's UID in the claim. Again only one invocation succeeds, so only one Job is ever chosen.
4. Start the chosen Job. Any other Job is deleted without having run.
5. Save the image's id or the failure, and drop the claim in the same write. Only then is the Job deleted.

The next pass can see which of these writes have happened, so an invocation may die between any two.
"""

from msgspec.structs import replace

from glowplug.capabilities.vmimages import conditions
from glowplug.capabilities.vmimages.job import suspended_job
from glowplug.capabilities.vmimages.job_result import Failed, Running, Succeeded
from glowplug.capabilities.vmimages.next_job import DesiredJob, next_job
from glowplug.capabilities.vmimages.own_jobs import NOT_STARTED, OwnJob
from glowplug.capabilities.vmimages.peer_pods import BOOT_FIPS, PEER_CONFIG
from glowplug.capabilities.vmimages.records import JobClaim, LastFailure
from glowplug.capabilities.vmimages.snapshot import SUBJECT, Snapshot
from glowplug.cluster.kinds import JOB, ObjectRef
from glowplug.reconcile.actions import Action, Create, Delete, Patch
from glowplug.reconcile.backoff import Failure
from glowplug.reconcile.outcome import HORIZON, waiting
from glowplug.reconcile.plan import Plan, Step

# A function does not stay to wait for anything beyond the horizon, and a Job takes minutes.
_JOB_POLL_SECONDS = HORIZON + 15


def one_step(reason: str, actions: list[Action], message: str = "", about: ObjectRef | None = None) -> Plan:
    return Plan([Step(SUBJECT, reason, actions, message, about)])


def make_claim(snapshot: Snapshot, desired: DesiredJob) -> Plan:
    claim = desired.claim
    obstacle = conditions.backing_off(snapshot, claim) or conditions.id_keeps_vanishing(snapshot, claim)
    if obstacle:
        return Plan(outcomes=[obstacle])
    if snapshot.paused:
        return Plan(outcomes=[conditions.PAUSED])
    if snapshot.jobs:
        # An earlier Job may have the same name, so the cleanup has to remove it first.
        return Plan()
    if claim.verb == "create" and snapshot.needs_fips_key:
        set_fips = snapshot.peer.set_key(BOOT_FIPS, "true")
        return one_step("FipsSet", set_fips, f"{BOOT_FIPS} is true in {PEER_CONFIG}")

    claimed = replace(
        snapshot.state,
        runs=snapshot.state.runs + 1,
        run=claim,
        settings=snapshot.settings.model_dump(mode="json", by_alias=True, exclude_none=True),
    )
    job = suspended_job(snapshot, desired.manifest, claim, claimed.runs)
    return one_step("Claimed", [*snapshot.save(claimed), Create(JOB, job)])


def follow_claim(snapshot: Snapshot, claim: JobClaim) -> Plan:
    match snapshot.job_result:
        case None:
            return _prepare_job(snapshot, claim)
        case Running(reason, message):
            activity = "Building" if claim.verb == "create" else "Deleting"
            return Plan(outcomes=[waiting(SUBJECT, reason or activity, message, after=_JOB_POLL_SECONDS)])
        case Succeeded(image_id):
            if claim.verb == "create":
                return _record_build(snapshot, claim, image_id)
            return _record_deletion(snapshot, claim)
        case Failed(reason, message):
            return _record_failure(snapshot, claim, reason, message)


def _prepare_job(snapshot: Snapshot, claim: JobClaim) -> Plan:
    desired = next_job(snapshot)
    if not isinstance(desired, DesiredJob) or desired.claim.inputs != claim.inputs:
        # Nothing has run yet, so it costs nothing to drop a claim that is out of date.
        return _drop_claim(snapshot, claim)
    if snapshot.paused:
        return Plan(outcomes=[conditions.PAUSED])
    if snapshot.claimed_job:
        return _start_job(snapshot, claim, snapshot.claimed_job)
    if snapshot.jobs:
        # An earlier Job may have the same name, so the cleanup has to remove it first.
        return Plan()
    job = suspended_job(snapshot, desired.manifest, claim, snapshot.state.runs)
    return one_step("JobMade", [Create(JOB, job)])


def _drop_claim(snapshot: Snapshot, claim: JobClaim) -> Plan:
    actions: list[Action] = []
    job = snapshot.claimed_job
    if job and claim.job_uid:
        # If another invocation has started the Job since it was read, this fails, and the claim stays.
        actions.append(Delete(job.target, job.version))
    actions += snapshot.save(replace(snapshot.state, run=None))
    return one_step("ClaimDropped", actions)


def _start_job(snapshot: Snapshot, claim: JobClaim, job: OwnJob) -> Plan:
    with_uid = replace(claim, job_uid=job.target.uid)
    actions = snapshot.save(replace(snapshot.state, run=with_uid))
    resume = {
        "metadata": {"annotations": {NOT_STARTED: None}},
        "spec": {"suspend": False},
    }
    actions.append(Patch(job.target, resume, job.version))
    reason = "BuildStarted" if claim.verb == "create" else "DeletionStarted"
    return one_step(reason, actions, str(job.target), about=snapshot.peer.config)


def _record_build(snapshot: Snapshot, claim: JobClaim, image_id: str) -> Plan:
    state = snapshot.state
    images = [image for image in state.images if image.id != image_id]
    images.append(replace(claim.image, id=image_id))
    earlier_builds = state.builds if state.built_from == claim.recipe else 0
    ended = replace(
        state,
        run=None,
        setback=None,
        images=tuple(images),
        built_from=claim.recipe,
        builds=earlier_builds + 1,
    )
    return one_step("ImageBuilt", snapshot.save(ended), image_id, about=snapshot.peer.config)


def _record_deletion(snapshot: Snapshot, claim: JobClaim) -> Plan:
    deleted = claim.image
    remaining = [image for image in snapshot.state.images if image.id != deleted.id]
    ended = replace(
        snapshot.state,
        run=None,
        setback=None,
        images=tuple(remaining),
        built_from="",
        builds=0,
    )
    # The key is cleared first. An id that stayed there without its record would look like the user's own.
    actions: list[Action] = []
    if snapshot.peer.config_value(deleted.key) == deleted.id:
        actions += snapshot.peer.set_key(deleted.key, "")
    actions += snapshot.save(ended)
    return one_step("ImageDeleted", actions, deleted.id, about=snapshot.peer.config)


def _record_failure(snapshot: Snapshot, claim: JobClaim, reason: str, message: str) -> Plan:
    previous = snapshot.state.failure_of(claim)
    failure = Failure.following(previous, reason, message, snapshot.now)
    ended = replace(snapshot.state, run=None, setback=LastFailure(claim, failure))
    return one_step("FailureRecorded", snapshot.save(ended))
