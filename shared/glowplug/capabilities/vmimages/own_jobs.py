"""The Jobs that `vmImages` has made, and their pods."""

from msgspec import Struct
from msgspec.structs import replace

from glowplug.cluster.kinds import Json, ObjectRef
from glowplug.reconcile import ownership
from glowplug.reconcile.jobs import Job, Pod

# The container of a create Job that prints the image's id.
RESULT_CONTAINER = "result"

# This annotation holds the number of the claim that the Job was made for.
CLAIM_NUMBER = f"{ownership.DOMAIN}/run"

# This annotation is on a Job that was made suspended, until Glowplug starts it.
NOT_STARTED = f"{ownership.DOMAIN}/held"

UNSCHEDULABLE = "Unschedulable"

# A pod that is given this `activeDeadlineSeconds` is ended by the kubelet, and keeps its logs.
STOP_DEADLINE_SECONDS = 1


class OwnJob(Struct, frozen=True):
    job: Job
    version: str

    @staticmethod
    def parse(body: Json) -> "OwnJob":
        return OwnJob(Job.parse(body), body["metadata"]["resourceVersion"])

    @property
    def target(self) -> ObjectRef:
        return self.job.target

    @property
    def claim_number(self) -> int:
        text = self.job.annotations.get(CLAIM_NUMBER, "")
        return int(text) if text.isdecimal() else 0

    @property
    def was_started(self) -> bool:
        return NOT_STARTED not in self.job.annotations


class OwnPod(Struct, frozen=True):
    pod: Pod

    job_uid: str
    """The Job that made it. This comes from a label, so it is known even after the Job is deleted."""

    was_told_to_stop: bool
    is_terminating: bool

    @staticmethod
    def parse(body: Json) -> "OwnPod":
        metadata = body["metadata"]
        labels = metadata["labels"]
        job_uid = labels.get("batch.kubernetes.io/controller-uid") or labels.get("controller-uid", "")

        pod = Pod.parse(body)
        conditions = body.get("status", {}).get("conditions") or ()
        for condition in conditions:
            if condition.get("reason") == UNSCHEDULABLE:
                pod = replace(pod, reason=UNSCHEDULABLE, message=condition.get("message", ""))

        return OwnPod(
            pod=pod,
            job_uid=job_uid,
            was_told_to_stop=body["spec"].get("activeDeadlineSeconds") == STOP_DEADLINE_SECONDS,
            is_terminating="deletionTimestamp" in metadata,
        )

    @property
    def is_orphan(self) -> bool:
        return not self.pod.job_uid
