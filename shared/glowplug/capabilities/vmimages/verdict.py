"""Tells from a Job and its pods whether it is running, has succeeded or has failed."""

from collections.abc import Callable, Sequence

from glowplug.capabilities.vmimages.records import Run
from glowplug.capabilities.vmimages.snapshot import (
    RESULT,
    UNSCHEDULABLE,
    Failed,
    Running,
    Succeeded,
    Verdict,
)
from glowplug.reconcile.jobs import Container, Job, Pod

Log = Callable[[str, str], str]  # From a pod's name and a container's.

_PATIENCE = 600  # Seconds that a pod may be refused, or wait for its image, before its Job has failed.
_LONGEST_ID = 1024


def judge(
    run: Run, job: Job | None, pods: Sequence[Pod], refusal: str, gone: Sequence[str], log: Log, now: float
) -> Verdict:
    if winner := next((pod for pod in pods if pod.phase == "Succeeded"), None):
        return _result(winner, log) if run.verb == "create" else Succeeded(run.image.id)
    alive = [pod for pod in pods if pod.phase != "Failed"]
    if job and job.state == "complete":
        lost = Failed("ResultLost", "its pod was deleted before the id was read; an image may be left behind")
        return lost if run.verb == "create" else Succeeded(run.image.id)
    if job and job.state == "failed":
        if run.verb == "delete" and _already_gone(run.image.id, pods, gone, log):
            return Succeeded(run.image.id)
        causes = (_ending(pod) for pod in reversed(pods) if job.reason != "DeadlineExceeded")
        return Failed(job.reason or "JobFailed", next(filter(None, causes), job.message))
    if alive:
        return _progress(alive[-1], now)
    if not job:
        return Failed("JobDeleted", "its Job was deleted before it had ended")
    if refusal:
        return _stuck("PodRefused", refusal, now - job.created)
    return Running(message=f"{job.target} is about to make a pod")


def _result(pod: Pod, log: Log) -> Verdict:
    words = log(pod.target.name, RESULT).split()
    if len(words) == 1 and words[0].isprintable() and len(words[0]) <= _LONGEST_ID:
        return Succeeded(words[0])
    # The log is not quoted: nobody knows what is in it.
    found = f"{len(words)} words" if len(words) != 1 else "no id"
    return Failed("BadResult", f"container {RESULT} of pod {pod.target.name} printed {found}, not one id")


def _progress(pod: Pod, now: float) -> Verdict:
    if pod.reason == UNSCHEDULABLE:  # A node may be on its way, so only the Job's deadline ends this.
        return Running(pod.reason, f"pod {pod.target.name}: {pod.message}")
    result = pod.container(RESULT)
    # A failed init container ends the pod, and the Job sees to that. Any other leaves `result` waiting.
    if result and result.state != "terminated" and any(not each.init for each in _failed(pod)):
        return Failed("BuildFailed", _ending(pod))
    begun = any(each.state != "waiting" for each in pod.containers)
    for each in pod.containers:
        if each.pull_failed or each.reason == "CreateContainerConfigError":
            reason = "ImagePullFailed" if each.pull_failed else each.reason
            cause = f"cannot pull {each.image}" if each.pull_failed else each.message
            # While only `result` is held up, a build is under way, or its id waits to be printed.
            waited = 0 if each is result and begun else now - pod.created
            return _stuck(reason, f"container {each.name} of pod {pod.target.name}: {cause}", waited)
    return Running(message=f"pod {pod.target.name} is {'running' if begun else 'starting'}")


def _stuck(reason: str, message: str, waited: float) -> Verdict:
    return Failed(reason, message) if waited > _PATIENCE else Running(reason, message)


def _already_gone(image_id: str, pods: Sequence[Pod], gone: Sequence[str], log: Log) -> bool:
    ran = [(pod, each) for pod in pods[-1:] if gone for each in _failed(pod) if each.reason == "Error"]
    lines = (line for pod, each in ran for line in log(pod.target.name, each.name).splitlines())
    return any(image_id in line and error in line for line in lines for error in gone)


def _failed(pod: Pod) -> list[Container]:
    return [each for each in pod.containers if each.exit_code]


def _ending(pod: Pod) -> str:
    for each in _failed(pod):
        ended = f"container {each.name} of pod {pod.target.name} exited with {each.exit_code}"
        why = each.message.strip().rpartition("\n")[2] or each.reason
        return ended if why in ("", "Error") else f"{ended}: {why}"
    return pod.message and f"pod {pod.target.name}: {pod.message}"
