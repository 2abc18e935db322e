"""Installs the puller for one CheCluster: the record, the finalizer, the operator, and then the puller."""

from glowplug.capabilities.che.che_cluster import CheCluster
from glowplug.capabilities.che.kinds import FINALIZER
from glowplug.capabilities.che.managed_cluster import ManagedCluster
from glowplug.capabilities.che.olm import conditions
from glowplug.capabilities.che.olm.namespace import OlmNamespace, only_ours
from glowplug.capabilities.che.olm.puller import desired_spec, write_puller
from glowplug.capabilities.che.olm.subscription import subscribe
from glowplug.capabilities.che.records import Installation
from glowplug.cluster.kinds import Json
from glowplug.reconcile.actions import Action, Patch
from glowplug.reconcile.outcome import waiting
from glowplug.reconcile.plan import Plan, Step


def plan_install(namespace: OlmNamespace, cluster: ManagedCluster, now: float, paused: bool) -> Plan:
    che = cluster.che
    obstacle = conditions.obstacle(namespace, cluster)
    if obstacle:
        return Plan(_refresh_record(namespace, che), [obstacle])

    # A running Che fills in the list itself, as soon as the puller's operator is there.
    images = che.written_images
    if not cluster.operator_is_running:
        images = cluster.image_list.text_replacing(images)
    # One malformed entry would make the puller fail, and so keep it from pulling any of the others.
    puller_images = cluster.image_list.without_malformed().text_replacing(images)
    spec = desired_spec(che, puller_images)

    changes = [
        *_update_che_cluster(che, images),
        *subscribe(namespace),
        *write_puller(namespace, che, spec),
    ]
    if changes and paused:
        return Plan(outcomes=[waiting(che.subject, "Paused", "the puller is left as it is", after=None)])

    outcomes = conditions.progress(namespace, che, spec, now)
    if not changes:
        return Plan(_refresh_record(namespace, che), outcomes)

    save_record = namespace.record.save(_installation(namespace, being_installed=che))
    step = Step(
        subject=che.subject,
        reason="PullerConfigured",
        actions=save_record + changes,
        message=", ".join(str(change) for change in changes),
        about=che.ref,
    )
    return Plan([step], outcomes)


def _update_che_cluster(che: CheCluster, images: str) -> list[Action]:
    patch: Json = {}
    if not che.has_finalizer:
        patch["metadata"] = {"finalizers": [*che.finalizers, FINALIZER]}
    if images != che.written_images:
        patch["spec"] = {"components": {"imagePuller": {"spec": {"images": images}}}}
    if not patch:
        return []
    return [Patch(che.ref, patch, che.version)]


def _refresh_record(namespace: OlmNamespace, che: CheCluster) -> list[Step]:
    """Keeps the record up to date, or makes it again, for as long as something here is ours."""
    installation = _installation(namespace)
    our_objects = [
        *only_ours(namespace.operator_groups),
        *only_ours(namespace.subscriptions),
        *only_ours(namespace.pullers),
    ]
    if not installation.finalized and not our_objects:
        return []
    save_record = namespace.record.save(installation)
    if not save_record:
        return []
    return [Step(che.subject, "Recorded", save_record)]


def _installation(namespace: OlmNamespace, being_installed: CheCluster | None = None) -> Installation:
    finalized = []
    for che in namespace.clusters:
        # Another invocation may have recorded a CheCluster, and be about to add its finalizer.
        is_planned = che == being_installed or che.ref.uid in namespace.record.value.finalized
        will_get_ours = is_planned and not che.has_finalizer
        if will_get_ours or namespace.has_our_finalizer(che):
            finalized.append(che.ref.uid)
    return Installation(
        namespace=namespace.name,
        finalized=tuple(sorted(finalized)),
        versions=namespace.service_version_names,
    )
