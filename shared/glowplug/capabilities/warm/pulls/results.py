"""What a Job has shown about each of its images, and what that makes of the node's record."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from glowplug.capabilities.warm.nodes.node import Node
from glowplug.capabilities.warm.pulls.job import Pull
from glowplug.capabilities.warm.records import NodeRecord, ResolvedImage
from glowplug.capabilities.warm.snapshot import Snapshot
from glowplug.reconcile.backoff import Failure
from glowplug.reconcile.jobs import Container
from glowplug.reconcile.pods import HELPER
from glowplug.registry.reference import ImageRef

# A refusal or a silence does not tell which image caused it. The images are then suspects, tried in
# halves, and only one that fails alone gets one of these reasons.
REFUSED, TIMED_OUT = "PodRefused", "PullTimeout"
SUSPECT = "Suspect"
WRONG_CONTENT = "WrongContent"
NO_ROOM = ("DiskPressure", "Evicted")
REWRITTEN, UNVERIFIED = "Rewritten", "Unverified"
HELPER_FAILED = "HelperFailed"  # A caveat where the runtime still names the image, and else a failure.

_ACKNOWLEDGE_SECONDS = 60  # A kubelet that says nothing of a pod for so long is stuck.
_QUOTA_SECONDS = 20  # Our other pods may free the quota, and the Job controller tries again.
_UNDER_WAY = ("", "ContainerCreating", "PodInitializing")
_RATE_LIMITED = "pull QPS exceeded"  # The kubelet's own limit. No failure: the next Job takes the image.
_MOST_MESSAGES = 5  # For each node; further failures keep only their reason.


@dataclass(frozen=True, slots=True)
class PullResult:
    """With no reason it has arrived, perhaps with a caveat."""

    reason: str = ""
    message: str = ""
    caveat: str = ""


def arrived_digest(container: Container) -> str:
    return container.image_id.rpartition("@")[2].rpartition("//")[2]


def is_plainly(target: ResolvedImage, container: Container, platform: str) -> bool:
    content = target.platforms.get(platform)
    return arrived_digest(container) in (
        target.digest,
        *((content.manifest, content.config) if content else ()),
    )


def seconds_left(pull: Pull, now: float) -> float:
    """Until the Job is given up."""
    limit: float = pull.order.seconds
    if "exceeded quota" in pull.refusal:
        limit = min(limit, _QUOTA_SECONDS)
    elif not _is_acknowledged(pull):
        queued = pull.pod.created - pull.job.created if pull.pod else 0  # That is not the kubelet's doing.
        limit = min(limit, queued + _ACKNOWLEDGE_SECONDS)
    return pull.order.at + limit - now


def judge(snapshot: Snapshot, node: Node, pull: Pull) -> dict[str, PullResult] | None:
    """By token, once the Job has shown all that it will. An image that it says nothing of is left out."""
    containers = pull.containers()
    settled = {ref: c for ref, c in containers.items() if c.image_id or c.reason not in _UNDER_WAY}
    open_ = [ref for ref in pull.order.images if ref not in settled]
    general = _general_failure(pull, snapshot.now) if open_ else None
    if open_ and not general and node.skip == "DiskPressure":
        general = PullResult("DiskPressure", "the node's disk filled up during the pull")
    if open_ and not general:
        return None
    verdicts, helper_fault = _blame(general, open_) if general else {}, _helper_fault(pull)
    for ref, container in settled.items():
        target = snapshot.index.targets.get(ref)
        if target and container.image_id and not is_plainly(target, container, node.platform):
            likeness = (
                snapshot.likeness.get((ref, container.image_id, node.platform)) if target.digest else "same"
            )
            if likeness is None:
                return None  # Only a function asks the registry, and this is status.
            verdicts[ref] = _doubtful(ref, container, likeness)
        elif _RATE_LIMITED not in container.message:
            verdicts[ref] = _plain(ref, container, helper_fault)
    return _by_token(snapshot, node, pull, verdicts)


def recorded(record: NodeRecord, pull: Pull, verdicts: Mapping[str, PullResult], now: float) -> NodeRecord:
    arrived = {token for token, verdict in verdicts.items() if not verdict.reason}
    failures = {token: failure for token, failure in record.failures.items() if token not in verdicts}
    for token, verdict in verdicts.items():
        if verdict.reason:
            told = sum(bool(failure.message) for failure in failures.values())
            message = verdict.message[:400] if told < _MOST_MESSAGES else ""
            before = record.failures.get(token)
            is_first = (
                before
                and before.reason != verdict.reason
                and (before.reason == SUSPECT or verdict.reason == WRONG_CONTENT)
            )
            failures[token] = Failure.following(None if is_first else before, verdict.reason, message, now)
    caveats = {token: caveat for token, caveat in record.caveats.items() if token not in arrived}
    return replace(
        record,
        has=" ".join(sorted({*record.has.split(), *arrived})),
        doubted=" ".join(token for token in record.doubted.split() if token not in arrived),
        job=pull.job.target.uid or record.job,
        pulled=round(now, 1) if arrived else record.pulled,
        began=record.began or round(now),
        failures=failures,
        caveats=caveats | {token: verdicts[token].caveat for token in arrived if verdicts[token].caveat},
    )


def _by_token(
    snapshot: Snapshot, node: Node, pull: Pull, verdicts: Mapping[str, PullResult]
) -> dict[str, PullResult]:
    """If the tag moved meanwhile, the Job counts only where it happened to bring the new content."""
    found, containers = {}, pull.containers()
    for ref, verdict in verdicts.items():
        if target := snapshot.index.targets.get(ref):
            token, container = target.token(ref), containers.get(ref)
            is_new = (
                target.digest
                and container
                and container.image_id
                and is_plainly(target, container, node.platform)
            )
            if token == pull.order.images[ref] or is_new:
                found[token] = verdict
    return found


def _plain(ref: str, container: Container, helper_fault: str = "") -> PullResult:
    if container.image_id:
        is_rewritten = _is_rewritten(ref, container.image)
        return PullResult(caveat=REWRITTEN if is_rewritten else HELPER_FAILED if helper_fault else "")
    if helper_fault and not container.pull_failed:
        return PullResult(HELPER_FAILED, helper_fault)
    return PullResult(container.reason, f"{ref}: {container.message}")


def _helper_fault(pull: Pull) -> str:
    helper = pull.pod.container(HELPER) if pull.pod else None
    if helper and (helper.exit_code or helper.reason not in (*_UNDER_WAY, "Completed")):
        return f"{helper.image}: {helper.reason}: {helper.message}"
    return ""


def _doubtful(ref: str, container: Container, likeness: str) -> PullResult:
    if likeness == "unanswered":
        return PullResult(
            "NotVerified", f"{ref}: the registry did not answer about {arrived_digest(container)}"
        )
    if likeness == "different":
        return PullResult(
            WRONG_CONTENT, f"{ref}: the node got {arrived_digest(container)}, which is other content"
        )
    return PullResult(caveat=_plain(ref, container).caveat or (UNVERIFIED if likeness == "unknown" else ""))


def _is_rewritten(ref: str, image: str) -> bool:
    try:
        return str(ImageRef.parse(image)) != ref
    except ValueError:
        return True


def _is_acknowledged(pull: Pull) -> bool:
    return pull.pod is not None and any(c.reason or c.state != "waiting" for c in pull.pod.containers)


def _general_failure(pull: Pull, now: float) -> PullResult | None:
    pod, is_late = pull.pod, seconds_left(pull, now) <= 0
    if pod and pod.phase == "Failed":
        return PullResult(pod.reason or "PodFailed", pod.message)
    if "exceeded quota" in pull.refusal:
        return PullResult("QuotaExceeded", pull.refusal) if is_late or not pull.exists else None
    if pull.refusal:
        return PullResult(REFUSED, pull.refusal)
    if not is_late:
        has_ended = pull.job.state != "active" and not pod
        return PullResult("PodLost", "the pod was deleted before its result was read") if has_ended else None
    if _is_acknowledged(pull) or pull.job.state == "failed":
        return PullResult(TIMED_OUT, f"the pull had not ended after {pull.order.seconds} s")
    return PullResult("NodeStuck", "the kubelet did not take up the pod" if pod else "the Job got no pod")


def _blame(general: PullResult, refs: list[str]) -> dict[str, PullResult]:
    if general.reason not in (REFUSED, TIMED_OUT):
        return dict.fromkeys(refs, general)
    if len(refs) > 1:
        return dict.fromkeys(refs, PullResult(SUSPECT, general.message))
    return {refs[0]: PullResult(general.reason, f"{refs[0]}: {general.message}")}
