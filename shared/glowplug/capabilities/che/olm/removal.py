"""Removes what `olm` mode made in one namespace, and what no CheCluster there wants any more.

Each pass carries out one stage. It is planned from what is left, so an interrupted removal resumes.
"""

from msgspec import Struct
from msgspec.structs import replace

from glowplug.capabilities.che import kinds
from glowplug.capabilities.che.che_cluster import CheCluster
from glowplug.capabilities.che.kinds import FINALIZER
from glowplug.capabilities.che.olm.namespace import (
    OlmNamespace,
    is_terminating,
    only_ours,
    seconds_since_deletion,
)
from glowplug.capabilities.che.records import Installation
from glowplug.cluster.kinds import Json, Kind, ObjectRef
from glowplug.reconcile.actions import Delete, Patch
from glowplug.reconcile.outcome import Outcome, done, waiting
from glowplug.reconcile.ownership import is_ours
from glowplug.reconcile.plan import Plan, Step

# An object that is still terminating after this long no longer holds up the rest, or a CheCluster's deletion.
_LONGEST_WAIT_SECONDS = 120.0
_POLL_SECONDS = 2.0


class _Unwanted(Struct, frozen=True):
    kind: Kind
    body: Json

    @property
    def target(self) -> ObjectRef:
        return ObjectRef.to(self.kind, self.body)

    def delete(self) -> Delete:
        if self.kind == kinds.SUBSCRIPTION:
            # If it has changed, it may name a new ClusterServiceVersion, which we must record first.
            return Delete(self.target, self.body["metadata"]["resourceVersion"])
        return Delete(self.target)


def plan_removal(namespace: OlmNamespace, now: float) -> Plan:
    wanted = [cluster.che for cluster in namespace.managed]
    unwanted = [che for che in namespace.clusters if che not in wanted]
    subject = unwanted[0].subject if unwanted else f"namespace/{namespace.name}"

    if namespace.record.is_damaged:
        return Plan([_rebuild_record(namespace, subject)], [_removing(subject, after=0)])

    notices = []
    for stage in _stages(namespace):
        deletions = [item.delete() for item in stage if not is_terminating(item.body)]
        if deletions:
            return Plan([_deletion_step(namespace, subject, deletions)], [_removing(subject, after=0)])
        for item in stage:
            if seconds_since_deletion(item.body, now) < _LONGEST_WAIT_SECONDS:
                return Plan(outcomes=[_removing(subject, after=_POLL_SECONDS)])
            notices.append(_still_terminating(subject, item.target))

    steps = [_remove_finalizer(che) for che in unwanted if namespace.has_our_finalizer(che)]
    if steps:
        return Plan(steps, [_removing(subject, after=0)])
    if not wanted and namespace.record.exists:
        return Plan([Step(subject, "PullerRemoved", namespace.record.delete())], notices)
    return Plan(outcomes=notices)


def _stages(namespace: OlmNamespace) -> list[list[_Unwanted]]:
    # Pullers go first, because their operator has to remove their finalizers.
    stages = [_unwanted_pullers(namespace)]
    if not namespace.managed:
        stages.append(_our_operator(namespace))
        stages.append(_unneeded_operator_groups(namespace))
    elif namespace.operator_missing and namespace.subscription:
        # OLM may never install the same version again, so the Subscription is deleted and then made anew.
        stages.append([_Unwanted(kinds.SUBSCRIPTION, namespace.subscription)])
    return stages


def _unwanted_pullers(namespace: OlmNamespace) -> list[_Unwanted]:
    wanted_names = {cluster.che.puller_name for cluster in namespace.managed}
    unwanted = []
    for puller in only_ours(namespace.pullers):
        if puller["metadata"]["name"] not in wanted_names:
            unwanted.append(_Unwanted(kinds.PULLER, puller))
    return unwanted


def _our_operator(namespace: OlmNamespace) -> list[_Unwanted]:
    """These go in one stage, because a Subscription that stays may install its operator again."""
    service_versions = [_Unwanted(kinds.SERVICE_VERSION, body) for body in namespace.service_versions]
    subscriptions = [_Unwanted(kinds.SUBSCRIPTION, body) for body in only_ours(namespace.subscriptions)]
    return service_versions + subscriptions


def _unneeded_operator_groups(namespace: OlmNamespace) -> list[_Unwanted]:
    for subscription in namespace.subscriptions or ():
        # A namespace has only one OperatorGroup, so any other operator there depends on ours.
        if subscription["spec"]["name"] != kinds.PACKAGE and not is_ours(subscription):
            return []
    return [_Unwanted(kinds.OPERATOR_GROUP, body) for body in only_ours(namespace.operator_groups)]


def _rebuild_record(namespace: OlmNamespace, subject: str) -> Step:
    """A teardown looks for leftovers only while there is a record, so a damaged one is replaced at once."""
    return Step(subject, "Recorded", namespace.record.save(_installation(namespace)))


def _installation(namespace: OlmNamespace) -> Installation:
    return replace(
        namespace.record.value,
        namespace=namespace.name,
        versions=namespace.service_version_names,
    )


def _deletion_step(namespace: OlmNamespace, subject: str, deletions: list[Delete]) -> Step:
    # Once the Subscription is gone, only the record names its ClusterServiceVersions, so it is saved first.
    return Step(
        subject=subject,
        reason="Removed",
        actions=[*namespace.record.save(_installation(namespace)), *deletions],
        message=", ".join(str(deletion.target) for deletion in deletions),
    )


def _remove_finalizer(che: CheCluster) -> Step:
    others = [finalizer for finalizer in che.finalizers if finalizer != FINALIZER]
    patch = Patch(che.ref, {"metadata": {"finalizers": others}}, che.version)
    return Step(che.subject, "FinalizerRemoved", [patch])


def _removing(subject: str, after: float) -> Outcome:
    return waiting(subject, "Removing", "the image puller is being removed", after=after)


def _still_terminating(subject: str, target: ObjectRef) -> Outcome:
    message = f"{target} is deleted, but has not gone"
    return done(subject, "StillTerminating", message, fix="See its finalizers.")
