"""Decides whether a catalog needs a Job, and what its Job tells us. It reads and writes nothing."""

from msgspec import Struct, field
from msgspec.structs import replace

from glowplug.capabilities.catalogs import job
from glowplug.capabilities.catalogs.snapshot import ObservedCatalog, ObservedJob, Snapshot
from glowplug.capabilities.catalogs.state import Source, State, digest_of
from glowplug.cluster.kinds import JOB, Json, ObjectRef
from glowplug.cluster.units import parse_time
from glowplug.errors import GlowplugError
from glowplug.events.triggers import Push
from glowplug.reconcile.actions import Action, Create, Delete
from glowplug.reconcile.jobs import Job, Pod
from glowplug.reconcile.times import age, is_in_future
from glowplug.registry.reference import ImageRef

# A container that waits for one of these reasons is starting normally.
_STARTING_REASONS = ("", "ContainerCreating", "PodInitializing")
_SLOW_START_SECONDS = 600


class _JobFailed(GlowplugError):
    reason = "UnpackJobFailed"
    fix = "Check helperImage and podTemplate, and that the image suits the node's platform."


class JobPlan(Struct, frozen=True):
    state: State
    """The catalog's state, with what its Job has shown."""

    actions: list[Action] = field(default_factory=list)

    pod_to_read: ObjectRef | None = None
    """A pod that runs the wanted image, which is yet to be unpacked."""

    is_starting: bool = False


def plan_job(snapshot: Snapshot, catalog: ObservedCatalog, state: State) -> JobPlan:
    now = snapshot.now
    observed = catalog.job
    delete = delete_job(observed.job) if observed else []
    if catalog.source_error:
        return JobPlan(state, delete)

    if catalog.push and _may_have_moved_tag(catalog.push, state, now):
        state = state.after_push(catalog.push.received, now)
    if state.claim:
        return JobPlan(state)  # An unpack is reading from the pod.
    if catalog.job_refusal:
        return JobPlan(_job_ended(state.with_failure(catalog.job_refusal, now), now))
    if not _is_job_due(snapshot, catalog, state):
        return JobPlan(replace(state, stuck=""), delete)
    if observed and observed.job.deleting:
        return JobPlan(state, is_starting=True)  # The new Job needs the old one's name.

    manifest = job.manifest(
        state, catalog.owner_ref, snapshot.namespace, snapshot.common, snapshot.user, snapshot.bounds, now
    )
    if observed and _is_usable(observed, manifest):
        return _follow_job(observed, state, now)

    state = replace(state, stuck="")
    if snapshot.paused:
        return JobPlan(state, delete)
    return JobPlan(state, [*delete, Create(JOB, manifest)], is_starting=True)


def delete_job(existing: Job) -> list[Action]:
    if existing.deleting:
        return []
    return [Delete(existing.target)]


def _was_handled(push: Push, state: State, now: float) -> bool:
    if is_in_future(state.pushed, now):
        # That time came from a wrong clock, so it says nothing about the order of two pushes.
        return push.received == state.pushed
    return push.received <= state.pushed


def _may_have_moved_tag(push: Push, state: State, now: float) -> bool:
    if _was_handled(push, state, now):
        return False
    names_wanted_image = bool(push.digest) and push.digest == digest_of(state.wanted)
    job_has_seen_wanted_image = bool(state.checked or state.claim)
    return not (names_wanted_image and job_has_seen_wanted_image)


def _is_job_due(snapshot: Snapshot, catalog: ObservedCatalog, state: State) -> bool:
    if not state.checked:
        return True
    can_move = not ImageRef.parse(state.source.ref).digest
    interval = catalog.poll_seconds or snapshot.settings.recheck
    if can_move and state.is_check_due(interval, snapshot.now):
        return True
    if state.is_current and not state.failure:
        return False
    return state.is_try_due(snapshot.now)


def _is_usable(observed: ObservedJob, manifest: Json) -> bool:
    # A pod that has succeeded was left waiting while the functions were down, and can no longer be read.
    if observed.job.state == "complete":
        return False
    if observed.pod and observed.pod.phase == "Succeeded":
        return False
    wanted_fingerprint: str = manifest["metadata"]["annotations"][job.FINGERPRINT]
    return observed.job.annotations.get(job.FINGERPRINT) == wanted_fingerprint


def _follow_job(observed: ObservedJob, state: State, now: float) -> JobPlan:
    delete = delete_job(observed.job)
    error = _job_error(observed, state)
    if error:
        return JobPlan(_job_ended(state.with_failure(error, now), now), delete)

    pod = observed.pod
    image = _running_image(pod, state.source) if pod else ""
    if not pod or not image:
        return JobPlan(replace(state, stuck=_why_stuck(observed, now)), is_starting=True)

    state = replace(state.with_wanted(image, now), stuck="")
    if state.is_current:
        return JobPlan(_job_ended(state.without_failure(), now), delete)
    if state.final:
        return JobPlan(_job_ended(state, now), delete)  # This very image has failed before.
    return JobPlan(state, pod_to_read=pod.target)


def _job_ended(state: State, now: float) -> State:
    return replace(state, checked=now)


def _running_image(pod: Pod, source: Source) -> str:
    container = pod.container(job.CONTAINER)
    if not container or container.state != "running":
        return ""
    return job.running_image(ImageRef.parse(source.ref), container)


def _job_error(observed: ObservedJob, state: State) -> GlowplugError | None:
    if observed.pod and job.has_failed(observed.pod):
        cause = " ".join(_why_failed(observed.pod).split())
        return _JobFailed(f"the Job's pod has failed: {cause}\n{observed.log}".strip())
    if observed.job.state == "failed":
        message = f"the Job has failed: {observed.job.message}"
        if state.stuck:
            message += f"; {state.stuck}"
        return _JobFailed(message)
    return None


def _why_failed(pod: Pod) -> str:
    for container in pod.containers:
        if container.exit_code:
            exited = f"{container.name} exited with {container.exit_code}"
            return f"{exited} ({container.reason}) {container.message}"
    return f"its phase is {pod.phase} {pod.reason} {pod.message}"


def _why_stuck(observed: ObservedJob, now: float) -> str:
    """Why the pod does not start, or "" while it seems to be starting normally."""
    containers = observed.pod.containers if observed.pod else ()
    for container in containers:
        if container.state == "waiting" and container.reason not in _STARTING_REASONS:
            return f"{container.reason}: {container.message}"
    if observed.pod_refusal:
        return observed.pod_refusal

    started = parse_time(observed.job.annotations.get(job.STARTED))
    if age(started, now) >= _SLOW_START_SECONDS:
        return f"the pod of {observed.job.target} is slow to start; its Events may say why"
    return ""
