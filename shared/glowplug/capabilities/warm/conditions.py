"""What there is to say about images, rules and nodes, apart from the changes that are planned."""

from collections import Counter
from collections.abc import Iterator, Sequence

from glowplug.capabilities.warm.nodes.node import SKIPS
from glowplug.capabilities.warm.nodes.state import NodeState
from glowplug.capabilities.warm.pulls import results as verdicts
from glowplug.capabilities.warm.pulls import retries
from glowplug.capabilities.warm.pulls.job import summary
from glowplug.capabilities.warm.snapshot import Snapshot
from glowplug.cluster.units import show_bytes
from glowplug.reconcile.outcome import HORIZON, Outcome, done, failed, waiting

_JOINING_SECONDS = 600
_NOTICES = ("NoTagChosen", "TooManyTags", "ImageLeftOut", "SourceMissing")
_PULL_FIX = "Check the image's name, the rule's pullSecrets, and that the node can reach the registry."
_FIXES = {
    verdicts.HELPER_FAILED: "Set helperImage to an image with a static /bin/busybox that the nodes can pull.",
    "NodeStuck": "Check the node's kubelet.",
    "OutOfpods": "Make room for one more pod on the node.",
    "QuotaExceeded": "Raise the ResourceQuota in Glowplug's namespace, or lower maxParallel.",
    verdicts.REFUSED: "Allow the image, or give the pod what the policy asks for with podTemplate.",
    verdicts.TIMED_OUT: "Check that the registry answers the node, or raise the rule's timeout.",
    verdicts.WRONG_CONTENT: "Check for a registry mirror or a policy that gives the node an older image.",
    "ErrImagePull": _PULL_FIX,
    "ImagePullBackOff": _PULL_FIX,
}
_CAVEATS = {
    verdicts.REWRITTEN: "admission rewrote the reference, such as from a tag to a digest, so the node has "
    "the content but perhaps not the tag",
    verdicts.UNVERIFIED: "it was pulled, but the node names it by a digest that could not be looked up",
    verdicts.HELPER_FAILED: "it was pulled, but its Job could not succeed, since helperImage did not run",
}


def of_index(snapshot: Snapshot) -> Iterator[Outcome]:
    for ref, target in snapshot.index.targets.items():
        if (fault := target.fault) and target.is_missing:
            yield failed(ref, fault.reason, fault.message, fix=fault.fix)
        elif fault:
            message = (
                f"{fault.message}; it is pulled by tag on each push event, and its digest cannot be checked"
            )
            yield done(ref, "Unchecked", message, fix=fault.fix)
    for subject, fault in snapshot.index.faults.items():
        if fault.reason in _NOTICES:
            yield done(subject, fault.reason, fault.message, fix=fault.fix)
        elif ":" in subject:  # A pattern.
            yield done(
                subject, "Unchecked", f"{fault.message}; only push events tell of new tags", fix=fault.fix
            )
        else:
            yield failed(subject, fault.reason, fault.message, fix=fault.fix)


def of_shares(snapshot: Snapshot, standings: Sequence[NodeState]) -> Iterator[Outcome]:
    shares = Counter(standing.share for standing in standings if not standing.node.skip)
    limits = {(wish.ref, wish.size, limit) for share in shares for wish, limit in share.too_large}
    for ref, size, limit in sorted(limits):
        message = f"{show_bytes(size)}, beside the images before it, does not fit {limit}"
        yield failed(ref, "TooLarge", message, fix="Give it more room, or warm fewer images on these nodes.")
    matched = {rule for share in {standing.share for standing in standings} for rule in share.rules}
    for rule in snapshot.rules if snapshot.scope is None else ():
        if rule not in matched:
            yield done(
                f"rule/{rule.owner}", "NoMatchingNodes", f"no node matches {rule.placement.nodes.text!r}"
            )


def of_node(snapshot: Snapshot, standing: NodeState) -> Iterator[Outcome]:
    node, record = standing.node, standing.record
    if node.starting and standing.lacking and snapshot.now - node.created < _JOINING_SECONDS:
        # No audit event tells when it turns Ready, so a function stays to watch.
        yield waiting(node.subject, "Joining", "it is warmed once it is Ready", after=HORIZON)
    elif node.skip:
        yield done(node.subject, node.skip, f"skipped: {SKIPS[node.skip]}")
    else:
        if standing.share.other_platform:
            missing = summary(standing.share.other_platform)
            yield done(node.subject, "OtherPlatform", f"skipped: there is no {node.platform} in {missing}")
        if record.failures or record.losses or record.caveats:
            yield from _of_record(snapshot, standing)


def _of_record(snapshot: Snapshot, standing: NodeState) -> Iterator[Outcome]:
    node, record = standing.node, standing.record
    by_reason: dict[str, list[tuple[str, float | None]]] = {}
    for wish in retries.outstanding(standing, snapshot.now):
        if failure := record.failures.get(wish.token):
            after = retries.remaining(record, failure, snapshot.now)
            by_reason.setdefault(failure.reason, []).append((failure.message, after))
    for reason, entries in by_reason.items():
        message = "; ".join(dict.fromkeys(message for message, _ in entries if message))
        # One that is due has a Job, or waits for a slot, and the rollout's own wait covers both.
        after = min((after for _, after in entries if after), default=None)
        if reason != verdicts.SUSPECT:
            yield failed(
                node.subject, reason, message, after=after, fix=_FIXES.get(reason, ""), about=node.target
            )
    if left := [wish.ref for wish in standing.lacking if retries.is_left(record, wish, snapshot.now)]:
        message = f"{summary(left)} keeps being collected or filling the disk, so it is left for a day"
        fix = "Give the node a larger disk, or warm fewer images on it."
        yield failed(node.subject, "KeepsBeingCollected", message, fix=fix, about=node.target)
    for caveat, meaning in _CAVEATS.items():
        if refs := [wish.ref for wish in standing.share.wishes if record.caveats.get(wish.token) == caveat]:
            yield done(node.subject, caveat, f"{summary(refs)}: {meaning}", fix=_FIXES.get(caveat, ""))
