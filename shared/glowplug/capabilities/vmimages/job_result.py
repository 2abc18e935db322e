"""Tells from a Job and its pods whether it is still running, has succeeded or has failed."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from glowplug.capabilities.vmimages.own_jobs import RESULT_CONTAINER, UNSCHEDULABLE
from glowplug.capabilities.vmimages.peer_pods import PEER_CONFIG
from glowplug.capabilities.vmimages.records import JobClaim
from glowplug.reconcile.jobs import Container, Job, Pod
from glowplug.reconcile.times import age

# A Job has failed once its pod has been refused, or unable to start, for this long.
_STUCK_SECONDS = 600
_LONGEST_ID = 1024


class Running(Struct, frozen=True):
    reason: str = ""
    """Empty unless something keeps the Job from making progress."""

    message: str = ""


class Succeeded(Struct, frozen=True):
    image_id: str


class Failed(Struct, frozen=True):
    reason: str
    message: str


JobResult = Running | Succeeded | Failed


class StartedJob(Struct, frozen=True):
    """What is known about the Job that was started for a claim."""

    claim: JobClaim

    job: Job | None
    """None if it has been deleted."""

    pods: Sequence[Pod]
    """The oldest comes first."""

    pod_refusal: str
    """Why a quota or an admission policy refused its pod, if one did."""

    gone_errors: Sequence[str]
    """The errors with which the cloud says that an image does not exist."""

    read_log: Callable[[str, str], str]
    """Takes the name of a pod and the name of a container."""

    read_key: Callable[[str], str]
    """Reads a key of peer-pods-cm as it is now."""


def job_result(started: StartedJob, now: float) -> JobResult:
    job = started.job
    succeeded = [pod for pod in started.pods if pod.phase == "Succeeded"]
    is_complete = job is not None and job.state == "complete"
    if succeeded or is_complete:
        return _result_of_success(started, succeeded)
    if job and job.state == "failed":
        return _result_of_failure(started, job)

    active = [pod for pod in started.pods if pod.phase != "Failed"]
    if active:
        return _progress(active[-1], now)
    if job is None:
        return Failed("JobDeleted", "its Job was deleted before it had ended")
    if started.pod_refusal:
        return _stuck("PodRefused", started.pod_refusal, waited=age(job.created, now))
    return Running(message=f"{job.target} is about to make a pod")


def _result_of_success(started: StartedJob, succeeded: Sequence[Pod]) -> JobResult:
    if started.claim.verb == "delete":
        return Succeeded(started.claim.image.id)
    if started.claim.job_writes_id:
        return _result_in_config_map(started)
    if not succeeded:
        return Failed("ResultLost", "its pod was deleted before the id was read; an image may be left behind")

    pod_name = succeeded[0].target.name
    words = started.read_log(pod_name, RESULT_CONTAINER).split()
    if len(words) == 1 and _is_image_id(words[0]):
        return Succeeded(words[0])
    # The log may hold a secret, so the message does not quote it.
    printed = "no id" if len(words) == 1 else f"{len(words)} words"
    return Failed(
        "BadResult", f"container {RESULT_CONTAINER} of pod {pod_name} printed {printed}, not one id"
    )


def _result_in_config_map(started: StartedJob) -> JobResult:
    image = started.claim.image
    image_id = started.read_key(image.key)
    if image_id not in ("", image.replaces) and _is_image_id(image_id):
        return Succeeded(image_id)
    message = f"it has no container {RESULT_CONTAINER}, and put no new id into {image.key} in {PEER_CONFIG}"
    return Failed("BadResult", message)


def _is_image_id(word: str) -> bool:
    return word.isprintable() and len(word) <= _LONGEST_ID


def _result_of_failure(started: StartedJob, job: Job) -> JobResult:
    if started.claim.verb == "delete" and _image_was_already_gone(started):
        return Succeeded(started.claim.image.id)

    reason = job.reason or "JobFailed"
    # After a deadline, the containers' exit codes only say that they were killed.
    if reason != "DeadlineExceeded":
        for pod in reversed(started.pods):
            cause = _why_it_ended(pod)
            if cause:
                return Failed(reason, cause)
    return Failed(reason, job.message)


def _image_was_already_gone(started: StartedJob) -> bool:
    if not started.pods or not started.gone_errors:
        return False
    last_pod = started.pods[-1]
    for container in _failed_containers(last_pod):
        if container.reason != "Error":
            # It never ran, or it was killed, so it has no answer from the cloud in its log.
            continue
        log = started.read_log(last_pod.target.name, container.name)
        for line in log.splitlines():
            says_gone = any(error in line for error in started.gone_errors)
            if says_gone and started.claim.image.id in line:
                return True
    return False


def _progress(pod: Pod, now: float) -> JobResult:
    name = pod.target.name
    if pod.reason == UNSCHEDULABLE:
        # An autoscaler may be adding a node, so only the Job's deadline ends this wait.
        return Running(pod.reason, f"pod {name}: {pod.message}")
    if _result_waits_in_vain(pod):
        return Failed("BuildFailed", _why_it_ended(pod))

    has_begun = any(container.state != "waiting" for container in pod.containers)
    for container in pod.containers:
        obstacle = _why_it_cannot_start(container)
        if obstacle is None:
            continue
        message = f"container {container.name} of pod {name}: {obstacle.message}"
        if has_begun and container.name == RESULT_CONTAINER:
            # The build is under way or done, and giving up now would lose its id.
            return Running(obstacle.reason, message)
        return _stuck(obstacle.reason, message, waited=age(pod.created, now))

    activity = "running" if has_begun else "starting"
    return Running(message=f"pod {name} is {activity}")


def _result_waits_in_vain(pod: Pod) -> bool:
    """Whether the build has failed, while the result container keeps the pod alive by waiting for an id."""
    result = pod.container(RESULT_CONTAINER)
    if result is None or result.state == "terminated":
        return False
    # When an init container fails, Kubernetes ends the pod by itself.
    return any(not container.init for container in _failed_containers(pod))


def _why_it_cannot_start(container: Container) -> Failed | None:
    if container.pull_failed:
        return Failed("ImagePullFailed", f"cannot pull {container.image}")
    if container.reason == "CreateContainerConfigError":
        return Failed(container.reason, container.message)
    return None


def _stuck(reason: str, message: str, waited: float) -> JobResult:
    if waited > _STUCK_SECONDS:
        return Failed(reason, message)
    return Running(reason, message)


def _failed_containers(pod: Pod) -> list[Container]:
    return [container for container in pod.containers if container.exit_code]


def _why_it_ended(pod: Pod) -> str:
    name = pod.target.name
    failed = _failed_containers(pod)
    if not failed:
        return f"pod {name}: {pod.message}" if pod.message else ""

    container = failed[0]
    text = f"container {container.name} of pod {name} exited with {container.exit_code}"
    last_line = container.message.strip().split("\n")[-1]
    detail = last_line or container.reason
    if detail in ("", "Error"):
        return text
    return f"{text}: {detail}"
