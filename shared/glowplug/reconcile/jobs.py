"""Reading Jobs and their pods."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from glowplug.cluster.kinds import EVENT, JOB, POD, Json, ObjectRef
from glowplug.cluster.query import Query
from glowplug.cluster.units import parse_time
from glowplug.errors import GlowplugError, Unavailable
from glowplug.reconcile import ownership
from glowplug.reconcile.actions import Create
from glowplug.reconcile.context import Context
from glowplug.reconcile.reconciler import READ, Permission

# The kubelet's reasons for an image that it could not get. None of them ever fails the Job.
PULL_FAILURES = frozenset(
    {
        "ErrImagePull",
        "ImagePullBackOff",
        "ErrImageNeverPull",
        "ImageInspectError",
        "InvalidImageName",
        "RegistryUnavailable",
        "SignatureValidationFailed",
    }
)


@dataclass(frozen=True, slots=True)
class Container:
    name: str
    image: str  # As it stands in the pod, after admission.
    init: bool = False
    state: Literal["waiting", "running", "terminated"] = "waiting"
    reason: str = ""
    message: str = ""
    exit_code: int | None = None
    image_id: str = ""

    @property
    def pull_failed(self) -> bool:
        return self.reason in PULL_FAILURES


@dataclass(frozen=True, slots=True)
class Pod:
    target: ObjectRef
    job_uid: str
    created: float
    phase: str
    reason: str = ""  # Why the kubelet rejected or evicted it.
    message: str = ""
    containers: tuple[Container, ...] = ()

    @staticmethod
    def parse(body: Json) -> "Pod":
        metadata, status = body["metadata"], body.get("status", {})
        owners = (o["uid"] for o in metadata.get("ownerReferences") or () if o["kind"] == "Job")
        return Pod(
            ObjectRef.to(POD, body),
            next(owners, ""),
            parse_time(metadata["creationTimestamp"]),
            status.get("phase", "Unknown"),
            status.get("reason", ""),
            status.get("message", ""),
            (*_containers(body, init=True), *_containers(body, init=False)),
        )

    def container(self, name: str) -> Container | None:
        return next((container for container in self.containers if container.name == name), None)


@dataclass(frozen=True, slots=True)
class Job:
    target: ObjectRef
    created: float
    labels: Mapping[str, str] = field(default_factory=dict)
    annotations: Mapping[str, str] = field(default_factory=dict)
    state: Literal["active", "complete", "failed"] = "active"
    reason: str = ""
    message: str = ""
    deleting: bool = False

    @staticmethod
    def parse(body: Json) -> "Job":
        metadata = body["metadata"]
        conditions = {
            c["type"]: c for c in body.get("status", {}).get("conditions") or () if c["status"] == "True"
        }
        failure = conditions.get("Failed") or conditions.get("FailureTarget") or {}
        return Job(
            ObjectRef.to(JOB, body),
            parse_time(metadata["creationTimestamp"]),
            metadata.get("labels") or {},
            metadata.get("annotations") or {},
            "failed" if failure else "complete" if "Complete" in conditions else "active",
            failure.get("reason", ""),
            failure.get("message", ""),
            "deletionTimestamp" in metadata,
        )


def permissions(namespace: str) -> list[Permission]:
    """What it takes to run Jobs and to use the functions here."""
    return [
        Permission(JOB, (*READ, "create", "delete"), namespace),
        Permission(POD, READ, namespace),
        Permission(EVENT, ("list", "watch"), namespace),
    ]


def read_jobs(ctx: Context, capability: str, namespace: str) -> list[Job]:
    jobs = ctx.informers.parsed(Query(JOB, namespace, labels=ownership.selector(capability)), Job.parse)
    return sorted(jobs, key=lambda job: job.target.name)


def read_pods(ctx: Context, capability: str, namespace: str) -> dict[str, list[Pod]]:
    """By the UID of their Job, oldest first; those that have outlived theirs are under ""."""
    pods = ctx.informers.parsed(Query(POD, namespace, labels=ownership.selector(capability)), Pod.parse)
    by_job = defaultdict(list)
    for pod in sorted(pods, key=lambda pod: (pod.created, pod.target.name)):
        by_job[pod.job_uid].append(pod)
    return dict(by_job)


def refused_creates(ctx: Context) -> list[tuple[Create, GlowplugError]]:
    """The Jobs that the previous pass could not make, for a cause that will not pass by itself."""
    return [
        (action, error)
        for action, error in ctx.failed_actions
        if isinstance(action, Create) and action.kind == JOB and not isinstance(error, Unavailable)
    ]


def read_refusals(ctx: Context, namespace: str) -> dict[str, str]:
    """Why a quota or admission refused a Job's pod, by the Job's UID. Only an Event tells."""
    query = Query(EVENT, namespace, fields="reason=FailedCreate,involvedObject.kind=Job")
    return dict(ctx.informers.parsed(query, _refusal))


def _refusal(event: Json) -> tuple[str, str]:
    message = event.get("message", "").removeprefix("(combined from similar events): ")
    return event["involvedObject"].get("uid", ""), message.removeprefix("Error creating: ")


def _containers(pod: Json, init: bool) -> list[Container]:
    spec_key, status_key = (
        ("initContainers", "initContainerStatuses") if init else ("containers", "containerStatuses")
    )
    statuses = {status["name"]: status for status in pod.get("status", {}).get(status_key) or ()}
    found = []
    for spec in pod["spec"].get(spec_key) or ():
        status = statuses.get(spec["name"], {})
        state, detail = next(iter((status.get("state") or {"waiting": {}}).items()))
        reason, message, code = detail.get("reason", ""), detail.get("message", ""), detail.get("exitCode")
        image_id = status.get("imageID", "")
        found.append(Container(spec["name"], spec["image"], init, state, reason, message, code, image_id))
    return found
