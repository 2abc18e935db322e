"""Undoes olm mode in one namespace: a stage a pass, each planned from what is left, so that it can resume."""

from dataclasses import replace

from glowplug.capabilities.che import kinds
from glowplug.capabilities.che.kinds import FINALIZER
from glowplug.capabilities.che.snapshot import CheCluster, Site, age
from glowplug.cluster.kinds import Json, Kind, ObjectRef
from glowplug.reconcile.actions import Action, Delete, Patch
from glowplug.reconcile.outcome import Outcome, done, waiting
from glowplug.reconcile.ownership import is_ours
from glowplug.reconcile.plan import Plan, Step

# What is still terminating after this long no longer holds up the rest, nor a CheCluster's deletion.
_PATIENCE = 120.0
_POLL = 2.0

_Objects = list[tuple[Kind, Json]]


def remove(site: Site, now: float) -> Plan:
    """Removes what no CheCluster of the site wants. While it has steps or waits, nothing is installed."""
    wanted = [served.che for served in site.wanted]
    leaving = [che for che in site.clusters if che not in wanted]
    subject = leaving[0].subject if leaving else f"namespace/{site.namespace}"
    again = waiting(subject, "Removing", "the image puller is being removed", after=0)

    notices: list[Outcome] = []
    for stage in _stages(site):
        if fresh := [_delete(k, body) for k, body in stage if "deletionTimestamp" not in body["metadata"]]:
            names = ", ".join(str(delete.target) for delete in fresh)
            return Plan([Step(subject, "Removed", [*_remember_versions(site), *fresh], names)], [again])
        if any(age(body, "deletionTimestamp", now) < _PATIENCE for _, body in stage):
            return Plan(outcomes=[replace(again, after=_POLL)])
        notices += [_stuck(subject, ObjectRef.to(kind, body)) for kind, body in stage]

    if held := [che for che in leaving if che.has_our_finalizer(site.record.value.finalized)]:
        return Plan([Step(che.subject, "FinalizerRemoved", [_release(che)]) for che in held], [again])
    forget = [] if wanted else site.record.delete()
    return Plan([Step(subject, "PullerRemoved", forget)] if forget else [], notices)


def _stages(site: Site) -> list[_Objects]:
    """The puller goes while its operator is there to finalize it."""
    kept = {served.che.puller_name for served in site.wanted}
    pullers = [
        (kinds.PULLER, p) for p in site.pullers or () if is_ours(p) and p["metadata"]["name"] not in kept
    ]
    if site.wanted:
        # OLM cannot be relied on to install the same version again, so the Subscription is made anew.
        return [
            pullers,
            [(kinds.SUBSCRIPTION, site.subscription)] if site.is_hollow and site.subscription else [],
        ]
    # These two go together: a Subscription that is left alone may install its version again.
    operator = [(kinds.SERVICE_VERSION, version) for version in site.versions]
    operator += [(kinds.SUBSCRIPTION, s) for s in site.subscriptions or () if is_ours(s)]
    # A namespace has one OperatorGroup, so other operators that came since depend on ours.
    shared = any(s["spec"]["name"] != kinds.PACKAGE and not is_ours(s) for s in site.subscriptions or ())
    groups = [(kinds.OPERATOR_GROUP, g) for g in site.groups or () if is_ours(g) and not shared]
    return [pullers, operator, groups]


def _delete(kind: Kind, body: Json) -> Delete:
    """A Subscription that has changed may name a version that nothing else would lead us to."""
    version = body["metadata"]["resourceVersion"] if kind == kinds.SUBSCRIPTION else ""
    return Delete(ObjectRef.to(kind, body), version)


def _remember_versions(site: Site) -> list[Action]:
    return site.record.save(replace(site.record.value, namespace=site.namespace, versions=site.version_names))


def _release(che: CheCluster) -> Action:
    others = [finalizer for finalizer in che.finalizers if finalizer != FINALIZER]
    return Patch(che.ref, {"metadata": {"finalizers": others}}, che.version)


def _stuck(subject: str, target: ObjectRef) -> Outcome:
    return done(
        subject, "StillTerminating", f"{target} is deleted, but has not gone", fix="See its finalizers."
    )
