"""Removes the Jobs that the record no longer names, and keeps the last failed pods for their logs."""

from glowplug.capabilities.vmimages.snapshot import RESULT, OwnJob, OwnPod, Snapshot
from glowplug.reconcile.actions import Action, Delete, Patch
from glowplug.reconcile.outcome import failed, waiting
from glowplug.reconcile.plan import Plan, Step

KEPT_PODS = 4


def sweep(snapshot: Snapshot, keep: int = KEPT_PODS) -> Plan:
    plan = Plan()
    for job in snapshot.jobs:
        if job != snapshot.job:
            plan += _sweep_job(snapshot, job)
    claimed = snapshot.state.run.job_uid if snapshot.state.run else None
    orphans = [own for own in snapshot.pods if not own.pod.job_uid and own.made_by != claimed]
    for age, own in enumerate(reversed(orphans)):
        if action := _sweep_pod(own, kept=age < keep):
            plan.steps.append(Step(str(own.pod.target), "Swept", [action]))
    return plan


def _sweep_job(snapshot: Snapshot, own: OwnJob) -> Plan:
    subject, setback = str(own.target), snapshot.state.setback
    if own.job.deleting:
        return Plan(outcomes=[waiting(subject, "Terminating", after=1)])
    if not own.held and own.number > snapshot.state.runs:
        message = f"it may have built an image, but {snapshot.record.target} has no note of it"
        fix = f"Once it has ended, copy the id from the log of its container {RESULT}, and delete the Job."
        return Plan(outcomes=[failed(subject, "UnknownJob", message, fix=fix)])
    has_failed = setback and setback.run.job_uid == own.target.uid
    delete = Delete(own.target, own.version if own.held else "", "Orphan" if has_failed else "Background")
    return Plan([Step(subject, "Swept", [delete])])


def _sweep_pod(own: OwnPod, kept: bool) -> Action | None:
    pod = own.pod
    if own.deleting:
        return None
    if not kept or all(container.state == "waiting" for container in pod.containers):
        return Delete(pod.target)
    if pod.phase in ("Succeeded", "Failed") or own.stopping:
        return None
    # `result` would wait for ever. With a deadline, the kubelet ends it and keeps the logs.
    return Patch(pod.target, {"spec": {"activeDeadlineSeconds": 1}})
