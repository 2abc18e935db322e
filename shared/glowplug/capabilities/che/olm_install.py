"""olm mode, for one CheCluster: the record, the finalizer, the operator and the puller."""

import json

from glowplug.capabilities.che import kinds
from glowplug.capabilities.che.kinds import FINALIZER, LABELS, PACKAGE
from glowplug.capabilities.che.records import NAME, Installation
from glowplug.capabilities.che.snapshot import CheCluster, Served, Site, Snapshot, age
from glowplug.cluster.kinds import Json, Kind, ObjectRef
from glowplug.errors import GlowplugError
from glowplug.reconcile.actions import Action, Create, Patch
from glowplug.reconcile.outcome import Outcome, done, failed, from_error, waiting
from glowplug.reconcile.ownership import DOMAIN, Foreign, fingerprint, is_ours, new_object
from glowplug.reconcile.plan import Plan, Step

PULLER_DEFAULTS = {
    "configMapName": "k8s-image-puller",
    "deploymentName": "kubernetes-image-puller",
    "imagePullerImage": "quay.io/eclipse/kubernetes-image-puller:next",
}

_WRITTEN = f"{DOMAIN}/written"
_PATIENCE = 300.0  # For OLM to install the operator. After that a person should look.
_POLL = 2.0
_OR_NATIVE = "or set che.mode to native, which needs no OLM."


def install(snapshot: Snapshot, site: Site, served: Served) -> Plan:
    che = served.che
    if obstacle := _left_to_others(site, served) or _missing(site, che):
        return Plan(_bookkeeping(site, che), [obstacle])

    # A Che that runs makes the list and the puller itself, but cannot before their operator is there.
    written = che.spec.get("images", "")
    images = written if served.operator_runs else served.images.text_over(written)
    spec = {**PULLER_DEFAULTS, **che.spec, **({"images": images} if images else {})}
    changes = [*_mark(che, images), *_operator(site), *_puller(site, che, spec)]
    if changes and snapshot.paused:
        return Plan(outcomes=[waiting(che.subject, "Paused", "the puller is left as it is", after=None)])

    outcomes = _progress(site, che, spec, snapshot.now)
    if not changes:
        return Plan(_bookkeeping(site, che), outcomes)
    record = site.record.save(_installation(site, "" if FINALIZER in che.finalizers else che.ref.uid))
    step = Step(che.subject, "PullerConfigured", [*record, *changes], ", ".join(map(str, changes)), che.ref)
    return Plan([step], outcomes)


def managed_by_che(site: Site, served: Served) -> bool:
    che, puller = served.che, site.puller(served.che)
    if puller and not is_ours(puller):
        return LABELS.items() <= (puller["metadata"].get("labels") or {}).items()
    # Older releases install the operator too, and add the finalizer before they do.
    theirs = FINALIZER in che.finalizers and not che.has_our_finalizer(site.record.value.finalized)
    return served.operator_runs and (site.pullers is not None or theirs)


def _left_to_others(site: Site, served: Served) -> Outcome | None:
    che, puller = served.che, site.puller(served.che)
    if managed_by_che(site, served):
        fix = (
            f"To do without it: set enable to false, che.mode to native, and che.cheClusters to [{che.key}]."
        )
        return done(che.subject, "ManagedByChe", "Che's operator manages the puller itself", fix=fix)
    if puller and not is_ours(puller):
        return from_error(che.subject, Foreign(ObjectRef.to(kinds.PULLER, puller)), che.ref)
    return None


def _missing(site: Site, che: CheCluster) -> Outcome | None:
    if isinstance(site.package, GlowplugError):
        return from_error(che.subject, site.package, che.ref)
    served = {
        kinds.SUBSCRIPTION.group: site.groups is not None and site.subscriptions is not None,
        kinds.PACKAGE_MANIFEST.group: site.subscription is not None or site.package is not None,
    }
    if absent := [group for group, present in served.items() if not present]:
        fix = f"Install the Operator Lifecycle Manager, {_OR_NATIVE}"
        return failed(
            che.subject, "NoOLM", f"the cluster serves no {' or '.join(absent)}", fix=fix, about=che.ref
        )
    if not site.subscription and not _subscription_spec(site):
        message = f"no catalog offers the PackageManifest {PACKAGE} in {site.namespace}"
        fix = f"Install a CatalogSource that has it, such as OperatorHub.io's, {_OR_NATIVE}"
        return failed(che.subject, "NoPackage", message, fix=fix, about=che.ref)
    return None


def _installation(site: Site, finalizing: str = "") -> Installation:
    recorded = site.record.value.finalized
    uids = [
        che.ref.uid
        for che in site.clusters
        if che.ref.uid == finalizing
        or che.has_our_finalizer(recorded)
        or (che.ref.uid in recorded and FINALIZER not in che.finalizers)
    ]
    return Installation(site.namespace, tuple(sorted(uids)), site.version_names)


def _bookkeeping(site: Site, che: CheCluster) -> list[Step]:
    """Keeps the record current, or makes it again, as long as something here is ours."""
    installation = _installation(site)
    objects = [body for found in (site.groups, site.subscriptions, site.pullers) for body in found or ()]
    ours = installation.finalized or any(map(is_ours, objects))
    actions = site.record.save(installation) if ours else []
    return [Step(che.subject, "Recorded", actions)] if actions else []


def _mark(che: CheCluster, images: str) -> list[Action]:
    patch: Json = {}
    if FINALIZER not in che.finalizers:
        patch["metadata"] = {"finalizers": [*che.finalizers, FINALIZER]}
    if images != che.spec.get("images", ""):
        patch["spec"] = {"components": {"imagePuller": {"spec": {"images": images}}}}
    return [Patch(che.ref, patch, che.version)] if patch else []


def _operator(site: Site) -> list[Action]:
    group = [] if site.groups else [_create(kinds.OPERATOR_GROUP, site, PACKAGE, {})]
    if site.subscription:
        return group
    return [*group, _create(kinds.SUBSCRIPTION, site, PACKAGE, _subscription_spec(site))]


def _subscription_spec(site: Site) -> Json:
    """Empty unless the PackageManifest says all that is needed."""
    status = site.package.get("status") or {} if isinstance(site.package, dict) else {}
    spec = {
        "name": PACKAGE,
        "source": status.get("catalogSource"),
        "sourceNamespace": status.get("catalogSourceNamespace"),
        "channel": status.get("defaultChannel"),
        "installPlanApproval": "Automatic",
    }
    return spec if all(spec.values()) else {}


def _puller(site: Site, che: CheCluster, spec: Json) -> list[Action]:
    puller = site.puller(che)
    if not puller:
        created = _create(kinds.PULLER, site, che.puller_name, spec, {_WRITTEN: _stamp(spec, 1)})
        return [] if site.pullers is None else [created]
    metadata, stored = puller["metadata"], puller.get("spec") or {}
    settled = (stored == spec or _pruned(puller, spec)) and LABELS.items() <= metadata["labels"].items()
    if settled or "deletionTimestamp" in metadata:
        return []
    patch = {
        "metadata": {"labels": LABELS, "annotations": {_WRITTEN: _stamp(spec, metadata["generation"] + 1)}},
        "spec": dict.fromkeys(stored) | spec,
    }
    return [Patch(ObjectRef.to(kinds.PULLER, puller), patch, metadata["resourceVersion"])]


def _pruned(puller: Json, spec: Json) -> list[str]:
    """The fields that our last write held and the API dropped, as an older operator's CRD does."""
    metadata, stored = puller["metadata"], puller.get("spec") or {}
    # A write of nothing but such fields does not raise the generation.
    stamps = [_stamp(spec, metadata["generation"] + raised) for raised in (0, 1)]
    untouched = (metadata.get("annotations") or {}).get(_WRITTEN) in stamps
    return sorted(spec.keys() - stored.keys()) if untouched and stored.items() <= spec.items() else []


def _stamp(spec: Json, generation: int) -> str:
    return f"{fingerprint(json.dumps(spec, sort_keys=True))}-{generation}"


def _create(kind: Kind, site: Site, name: str, spec: Json, annotations: Json | None = None) -> Action:
    body = new_object(
        kind, NAME, site.namespace, name, more_labels=LABELS, annotations=annotations, spec=spec
    )
    return Create(kind, body)


def _progress(site: Site, che: CheCluster, spec: Json, now: float) -> list[Outcome]:
    if site.pullers is None:
        return [_awaiting_api(site, che, now)]
    puller = site.puller(che)
    if puller and "deletionTimestamp" in puller["metadata"]:
        after = _POLL if age(puller, "deletionTimestamp", now) < _PATIENCE else None
        return [waiting(che.subject, "Terminating", "the previous puller has yet to go", after=after)]
    if puller and (fields := _pruned(puller, spec)):
        message = f"the puller's API does not know {', '.join(fields)}"
        return [done(che.subject, "FieldsDropped", message, fix="Upgrade the puller's operator.")]
    return []


def _awaiting_api(site: Site, che: CheCluster, now: float) -> Outcome:
    subscription = site.subscription
    if not subscription or age(subscription, "creationTimestamp", now) < _PATIENCE:
        return waiting(
            che.subject, "Installing", f"OLM has yet to bring the {kinds.PULLER.name} API", after=_POLL
        )
    causes = [
        condition.get("message") or condition["type"]
        for condition in (subscription.get("status") or {}).get("conditions") or ()
        if condition["status"] == "True"
    ]
    message = "; ".join([f"OLM has not brought the {kinds.PULLER.name} API", *causes])
    fix = (
        f"See why: kubectl -n {site.namespace} describe subscriptions.{kinds.SUBSCRIPTION.group},installplans"
    )
    return failed(che.subject, "NotInstalled", message, fix=fix, about=che.ref)
