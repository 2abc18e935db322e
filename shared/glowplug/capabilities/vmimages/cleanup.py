"""Deletes the Jobs that are no longer claimed, and keeps the last few failed pods for their logs."""

from glowplug.capabilities.vmimages.own_jobs import RESULT_CONTAINER, STOP_DEADLINE_SECONDS, OwnJob, OwnPod
from glowplug.capabilities.vmimages.snapshot import Snapshot
from glowplug.reconcile.actions import Action, Delete, Patch
from glowplug.reconcile.outcome import failed, waiting
from glowplug.reconcile.plan import Plan, Step

KEPT_PODS = 4


def plan_cleanup(snapshot: Snapshot, kept_pods: int) -> Plan:
    plan = Plan()
    for job in snapshot.jobs:
        if job != snapshot.claimed_job:
            plan += _clean_up_job(snapshot, job)

    newest_first = reversed(_leftover_pods(snapshot))
    for position, own in enumerate(newest_first):
        action = _clean_up_pod(own, keep_logs=position < kept_pods)
        if action:
            plan.steps.append(Step(str(own.pod.target), "Swept", [action]))
    return plan


def _clean_up_job(snapshot: Snapshot, own: OwnJob) -> Plan:
    subject = str(own.target)
    if own.job.deleting:
        return Plan(outcomes=[waiting(subject, "Terminating", after=1)])

    is_newer_than_record = own.claim_number > snapshot.state.runs
    if own.was_started and is_newer_than_record:
        message = f"it may have built an image, but {snapshot.record.target} has no note of it"
        fix = (
            f"Once it has ended, copy the id from the log of its container {RESULT_CONTAINER}, "
            "and delete the Job."
        )
        return Plan(outcomes=[failed(subject, "UnknownJob", message, fix=fix)])

    last_failure = snapshot.state.last_failure
    has_failed = last_failure is not None and last_failure.claim.job_uid == own.target.uid
    delete = Delete(
        own.target,
        # If another invocation starts a suspended Job in the meantime, the deletion must fail.
        version="" if own.was_started else own.version,
        propagation="Orphan" if has_failed else "Background",
    )
    return Plan([Step(subject, "Swept", [delete])])


def _leftover_pods(snapshot: Snapshot) -> list[OwnPod]:
    """The pods whose Job is gone, except those of the claimed Job, which may still print an id."""
    claim = snapshot.state.claim
    claimed_uid = claim.job_uid if claim else None
    return [own for own in snapshot.pods if own.is_orphan and own.job_uid != claimed_uid]


def _clean_up_pod(own: OwnPod, keep_logs: bool) -> Action | None:
    pod = own.pod
    if own.is_terminating:
        return None
    has_logs = any(container.state != "waiting" for container in pod.containers)
    if not keep_logs or not has_logs:
        return Delete(pod.target)
    if pod.phase in ("Succeeded", "Failed") or own.was_told_to_stop:
        return None
    # Its result container would wait for an id for ever.
    return Patch(pod.target, {"spec": {"activeDeadlineSeconds": STOP_DEADLINE_SECONDS}})
