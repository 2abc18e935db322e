"""Has OLM install the puller's operator, which takes an OperatorGroup and a Subscription."""

from glowplug.capabilities.che import kinds
from glowplug.capabilities.che.kinds import LABELS, PACKAGE
from glowplug.capabilities.che.olm.namespace import OlmNamespace
from glowplug.capabilities.che.records import NAME
from glowplug.cluster.kinds import Json, Kind
from glowplug.reconcile.actions import Action, Create
from glowplug.reconcile.ownership import new_object


def subscribe(namespace: OlmNamespace) -> list[Action]:
    """The actions that create whichever of the two is missing."""
    actions = []
    if not namespace.operator_groups:
        actions.append(_create(kinds.OPERATOR_GROUP, namespace, spec={}))
    if not namespace.subscription:
        actions.append(_create(kinds.SUBSCRIPTION, namespace, spec=subscription_spec(namespace)))
    return actions


def subscription_spec(namespace: OlmNamespace) -> Json:
    """Empty unless the PackageManifest names both a catalog and a default channel."""
    if not isinstance(namespace.package, dict):
        return {}
    status = namespace.package.get("status") or {}
    spec = {
        "name": PACKAGE,
        "source": status.get("catalogSource"),
        "sourceNamespace": status.get("catalogSourceNamespace"),
        "channel": status.get("defaultChannel"),
        "installPlanApproval": "Automatic",
    }
    return spec if all(spec.values()) else {}


def _create(kind: Kind, namespace: OlmNamespace, spec: Json) -> Action:
    body = new_object(kind, NAME, namespace.name, PACKAGE, more_labels=LABELS, spec=spec)
    return Create(kind, body)
