"""What a catalog's Job says, and whether there should be one."""

from dataclasses import dataclass, field, replace

from glowplug.capabilities.catalogs import job
from glowplug.capabilities.catalogs.snapshot import Running, Seen, Snapshot
from glowplug.capabilities.catalogs.state import State, digest_of
from glowplug.cluster.kinds import JOB, Json, ObjectRef
from glowplug.cluster.units import parse_time
from glowplug.reconcile.actions import Action, Create, Delete
from glowplug.reconcile.jobs import Pod
from glowplug.registry.reference import ImageRef

_STARTING = ("", "ContainerCreating", "PodInitializing")
_PATIENCE_SECONDS = 600
_POD_FIX = "Check helperImage and podTemplate, and that the image suits the node's platform."


@dataclass(frozen=True)
class Turn:
    state: State
    actions: list[Action] = field(default_factory=list)
    pod: ObjectRef | None = None  # It runs the wanted image, which is yet to be unpacked.
    is_starting: bool = False


def turn(snapshot: Snapshot, seen: Seen, state: State) -> Turn:
    state, running = _pushed(seen, state, snapshot.now), seen.running
    if state.claim:
        return Turn(state)
    remove: list[Action] = [Delete(running.job.target)] if running and not running.job.deleting else []
    if error := seen.job_refusal:
        return Turn(
            replace(state.failing(error.reason, str(error), error.fix, snapshot.now), checked=snapshot.now)
        )
    if not _is_due(snapshot, state):
        return Turn(replace(state, stuck=""), remove)
    wanted = _manifest(snapshot, seen, state)
    if running and running.job.deleting:
        return Turn(state, is_starting=True)
    if running and _serves(running, wanted):
        read = _read(running, state, snapshot.now)
        return read if read.pod or read.is_starting else replace(read, actions=remove)
    if snapshot.paused:
        return Turn(replace(state, stuck=""), remove)
    return Turn(replace(state, stuck=""), [*remove, Create(JOB, wanted)], is_starting=True)


def _pushed(seen: Seen, state: State, now: float) -> State:
    push = seen.push
    if not push or push.received <= state.pushed:
        return state
    is_known = push.digest and push.digest == digest_of(state.wanted) and (state.checked or state.claim)
    return state if is_known else state.after_push(push.received, now)


def _is_due(snapshot: Snapshot, state: State) -> bool:
    is_pinned = bool(ImageRef.parse(state.source.ref).digest)
    if not state.checked or (not is_pinned and snapshot.now >= state.checked + snapshot.settings.recheck):
        return True
    return bool(state.failure or not state.is_current) and state.retry_in(snapshot.now) == 0


def _manifest(snapshot: Snapshot, seen: Seen, state: State) -> Json:
    return job.manifest(state, seen.about, snapshot.namespace, snapshot.common, snapshot.user, snapshot.now)


def _serves(running: Running, wanted: Json) -> bool:
    """One that has run out was left waiting while the functions were down."""
    has_run_out = running.job.state == "complete" or (running.pod and running.pod.phase == "Succeeded")
    return (
        not has_run_out
        and running.job.annotations.get(job.ROUND) == wanted["metadata"]["annotations"][job.ROUND]
    )


def _read(running: Running, state: State, now: float) -> Turn:
    pod = running.pod
    container = pod and pod.container(job.CONTAINER)
    image = job.resolved(ImageRef.parse(state.source.ref), container) if container else ""
    if pod and job.has_failed(pod):
        state = state.failing("UnpackJobFailed", _failure(pod, running.log), _POD_FIX, now)
        return Turn(replace(state, checked=now))
    if running.job.state == "failed":
        message = f"the Job has failed: {running.job.message}{state.stuck and '; '}{state.stuck}"
        return Turn(replace(state.failing("UnpackJobFailed", message, _POD_FIX, now), checked=now))
    if not (pod and container and container.state == "running" and image):
        return Turn(replace(state, stuck=_obstacle(running, now)), is_starting=True)
    state = replace(state.wanting(image, now), stuck="")
    if state.is_current:
        return Turn(replace(state.unfailed(), checked=now))
    return Turn(replace(state, checked=now)) if state.final else Turn(state, pod=pod.target)


def _obstacle(running: Running, now: float) -> str:
    for container in running.pod.containers if running.pod else ():
        if container.state == "waiting" and container.reason not in _STARTING:
            return f"{container.reason}: {container.message}"
    if running.refusal or now < parse_time(running.job.annotations.get(job.STARTED)) + _PATIENCE_SECONDS:
        return running.refusal
    return f"the pod of {running.job.target} is slow to start; its Events may say why"


def _failure(pod: Pod, log: str) -> str:
    ended = (
        f"{c.name} exited with {c.exit_code} ({c.reason}) {c.message}" for c in pod.containers if c.exit_code
    )
    cause = next(ended, f"its phase is {pod.phase} {pod.reason} {pod.message}")
    return f"the Job's pod has failed: {' '.join(cause.split())}\n{log}".strip()
