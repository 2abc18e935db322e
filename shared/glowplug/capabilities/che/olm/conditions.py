"""What keeps Glowplug from installing a puller, and how far an installation has got."""

from glowplug.capabilities.che import kinds
from glowplug.capabilities.che.che_cluster import CheCluster
from glowplug.capabilities.che.managed_cluster import ManagedCluster
from glowplug.capabilities.che.olm.namespace import (
    OlmNamespace,
    is_terminating,
    seconds_since_creation,
    seconds_since_deletion,
)
from glowplug.capabilities.che.olm.puller import has_che_labels, pruned_fields
from glowplug.capabilities.che.olm.subscription import subscription_spec
from glowplug.cluster.kinds import Json, ObjectRef
from glowplug.errors import GlowplugError
from glowplug.reconcile.outcome import Outcome, done, failed, from_error, waiting
from glowplug.reconcile.ownership import Foreign, is_ours

# If OLM or the puller's operator takes longer than this, a person should look.
_LONGEST_WAIT_SECONDS = 300.0
_POLL_SECONDS = 2.0

_OR_USE_NATIVE_MODE = "or set che.mode to native, which needs no OLM."


def is_managed_by_che(namespace: OlmNamespace, cluster: ManagedCluster) -> bool:
    """Whether Che's operator looks after this puller itself, so that Glowplug must keep out."""
    che = cluster.che
    puller = namespace.puller_of(che)
    if puller and not is_ours(puller):
        return has_che_labels(puller)
    if not cluster.operator_is_running:
        return False
    if namespace.pullers is not None:
        # Che makes the puller as soon as the cluster serves that kind.
        return True
    # Older releases of Che also install the puller's operator, and add the finalizer before they do.
    return che.has_finalizer and not namespace.has_our_finalizer(che)


def obstacle(namespace: OlmNamespace, cluster: ManagedCluster) -> Outcome | None:
    """The reason, if there is one, why nothing may be installed for this CheCluster."""
    che = cluster.che
    if is_managed_by_che(namespace, cluster):
        fix = (
            f"To do without it: set enable to false, che.mode to native, and che.cheClusters to [{che.key}]."
        )
        return done(che.subject, "ManagedByChe", "Che's operator manages the puller itself", fix=fix)

    puller = namespace.puller_of(che)
    if puller and not is_ours(puller):
        error = Foreign(ObjectRef.to(kinds.PULLER, puller))
        return from_error(che.subject, error, che.ref)
    return _missing_prerequisite(namespace, che)


def _missing_prerequisite(namespace: OlmNamespace, che: CheCluster) -> Outcome | None:
    if isinstance(namespace.package, GlowplugError):
        return from_error(che.subject, namespace.package, che.ref)

    missing_apis = []
    if namespace.operator_groups is None or namespace.subscriptions is None:
        missing_apis.append(kinds.SUBSCRIPTION.group)
    if namespace.subscription is None and namespace.package is None:
        missing_apis.append(kinds.PACKAGE_MANIFEST.group)
    if missing_apis:
        message = f"the cluster serves no {' or '.join(missing_apis)}"
        fix = f"Install the Operator Lifecycle Manager, {_OR_USE_NATIVE_MODE}"
        return failed(che.subject, "NoOLM", message, fix=fix, about=che.ref)

    if namespace.subscription is None and not subscription_spec(namespace):
        message = f"no catalog offers the PackageManifest {kinds.PACKAGE} in {namespace.name}"
        fix = f"Install a CatalogSource that has it, such as OperatorHub.io's, {_OR_USE_NATIVE_MODE}"
        return failed(che.subject, "NoPackage", message, fix=fix, about=che.ref)
    return None


def progress(namespace: OlmNamespace, che: CheCluster, spec: Json, now: float) -> list[Outcome]:
    if namespace.pullers is None:
        return [_waiting_for_puller_api(namespace, che, now)]
    puller = namespace.puller_of(che)
    if puller is None:
        return []

    if is_terminating(puller):
        is_recent = seconds_since_deletion(puller, now) < _LONGEST_WAIT_SECONDS
        after = _POLL_SECONDS if is_recent else None
        return [waiting(che.subject, "Terminating", "the previous puller has yet to go", after=after)]

    pruned = pruned_fields(puller, spec)
    if pruned:
        message = f"the puller's API does not know {', '.join(pruned)}"
        return [done(che.subject, "FieldsDropped", message, fix="Upgrade the puller's operator.")]
    return []


def _waiting_for_puller_api(namespace: OlmNamespace, che: CheCluster, now: float) -> Outcome:
    subscription = namespace.subscription
    if subscription is None or seconds_since_creation(subscription, now) < _LONGEST_WAIT_SECONDS:
        message = f"OLM has yet to bring the {kinds.PULLER.name} API"
        return waiting(che.subject, "Installing", message, after=_POLL_SECONDS)

    parts = [f"OLM has not brought the {kinds.PULLER.name} API"]
    status = subscription.get("status") or {}
    for condition in status.get("conditions") or ():
        if condition["status"] == "True":
            parts.append(condition.get("message") or condition["type"])
    resources = f"subscriptions.{kinds.SUBSCRIPTION.group},installplans"
    fix = f"See why: kubectl -n {namespace.name} describe {resources}"
    return failed(che.subject, "NotInstalled", "; ".join(parts), fix=fix, about=che.ref)
