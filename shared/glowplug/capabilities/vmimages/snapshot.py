"""All that the planner knows. Of the Secret, that is only which keys have a value."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from glowplug.capabilities.vmimages.records import State
from glowplug.capabilities.vmimages.settings import VmImageSettings
from glowplug.cluster.kinds import Json, ObjectRef
from glowplug.errors import GlowplugError
from glowplug.reconcile import ownership
from glowplug.reconcile.jobs import Job, Pod
from glowplug.reconcile.records import Record

SUBJECT = "pod VM image"
PEER_CONFIG = "peer-pods-cm"
PEER_SECRET = "peer-pods-secret"
USER_JOBS = "glowplug-vm-jobs"
BOOT_FIPS = "BOOT_FIPS"
RESULT = "result"
UNSCHEDULABLE = "Unschedulable"
CREDENTIAL = re.compile("SECRET|ACCESS_KEY|PASSWORD|TOKEN|CLIENT_ID|CREDENTIAL")  # In a key of peer-pods-cm.

RUN = f"{ownership.DOMAIN}/run"  # On a Job: the number of its claim.
HELD = f"{ownership.DOMAIN}/held"  # On a Job that has never been released.


@dataclass(frozen=True)
class OwnJob:
    job: Job
    version: str

    @staticmethod
    def parse(body: Json) -> "OwnJob":
        return OwnJob(Job.parse(body), body["metadata"]["resourceVersion"])

    @property
    def target(self) -> ObjectRef:
        return self.job.target

    @property
    def number(self) -> int:
        text = self.job.annotations.get(RUN, "")
        return int(text) if text.isdecimal() else 0

    @property
    def held(self) -> bool:
        return HELD in self.job.annotations


@dataclass(frozen=True)
class OwnPod:
    pod: Pod
    made_by: str  # The UID of its Job, even once that has gone.
    stopping: bool
    deleting: bool

    @staticmethod
    def parse(body: Json) -> "OwnPod":
        metadata = body["metadata"]
        labels = metadata["labels"]
        made_by = labels.get("batch.kubernetes.io/controller-uid") or labels.get("controller-uid", "")
        stopping = body["spec"].get("activeDeadlineSeconds") == 1
        pod = Pod.parse(body)
        for condition in body.get("status", {}).get("conditions") or ():
            if condition.get("reason") == UNSCHEDULABLE:
                pod = replace(pod, reason=UNSCHEDULABLE, message=condition.get("message", ""))
        return OwnPod(pod, made_by, stopping, "deletionTimestamp" in metadata)


@dataclass(frozen=True)
class PeerSettings:
    """What peer-pods-cm and peer-pods-secret hold."""

    config: ObjectRef | None = None
    version: str = ""
    values: Mapping[str, str] = field(default_factory=dict, repr=False)  # The ConfigMap's.
    in_secret: Mapping[str, bool] = field(default_factory=dict)  # Each key, and whether it has a value.
    secret_fingerprint: str = ""

    def value(self, key: str) -> str:
        return self.values.get(key, "").strip()

    def has(self, key: str) -> bool:
        return bool(self.value(key) or self.in_secret.get(key))


@dataclass(frozen=True)
class Running:
    reason: str = ""  # Set if something keeps it from getting on.
    message: str = ""


@dataclass(frozen=True)
class Succeeded:
    image_id: str


@dataclass(frozen=True)
class Failed:
    reason: str
    message: str


Verdict = Running | Succeeded | Failed


@dataclass(frozen=True)
class Snapshot:
    now: float
    settings: VmImageSettings
    record: Record[State]
    wanted: bool | None  # None: nothing says either way, so nothing is built and nothing deleted.
    provider: str
    namespace: str
    peer: PeerSettings = field(default_factory=PeerSettings)
    manifests: Mapping[str, str] = field(default_factory=dict)  # The user's.
    jobs: tuple[OwnJob, ...] = ()
    pods: tuple[OwnPod, ...] = field(default=(), repr=False)  # Oldest first. Their messages are not redacted.
    verdict: Verdict | None = None  # On the claimed Job, once it has been released.
    fips: bool = False
    user: int | None = None
    paused: bool = False
    refusals: tuple[GlowplugError, ...] = ()  # What the last pass's writes met.

    @property
    def state(self) -> State:
        return self.record.value

    @property
    def image_id(self) -> str:
        """The id that peer pods boot from."""
        cloud = self.settings.cloud(self.provider)
        return self.peer.value(cloud.key) if cloud else ""

    @property
    def job(self) -> OwnJob | None:
        """The Job of the present claim."""
        if not (run := self.state.run):
            return None
        if run.job_uid:
            return next((job for job in self.jobs if job.target.uid == run.job_uid), None)
        usable = (job for job in self.jobs if job.held and not job.job.deleting)
        return next((job for job in usable if job.number == self.state.runs), None)
