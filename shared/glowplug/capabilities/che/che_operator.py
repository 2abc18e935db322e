"""Finds the Deployment of Che's own operator, which names Che's default images."""

from collections.abc import Mapping

from msgspec import Struct

from glowplug.capabilities.che.images import VARIABLE_PREFIX
from glowplug.capabilities.che.kinds import CHE_OPERATOR, DEV_SPACES_OPERATOR
from glowplug.capabilities.che.settings import CheSettings
from glowplug.cluster.errors import Forbidden
from glowplug.cluster.kinds import DEPLOYMENT, Json
from glowplug.cluster.query import Query
from glowplug.reconcile.context import Context

# OLM installs cluster-wide operators into one of these.
_OLM_OPERATOR_NAMESPACES = ("openshift-operators", "operators")


class CheOperator(Struct, frozen=True):
    namespace: str
    is_running: bool

    image_variables: Mapping[str, str]
    """Its RELATED_IMAGE_ environment variables."""

    @staticmethod
    def parse(deployment: Json) -> "CheOperator":
        spec = deployment["spec"]
        return CheOperator(
            namespace=deployment["metadata"]["namespace"],
            # Readiness does not count. Otherwise we would write to the CheCluster during every restart.
            is_running=spec["replicas"] > 0,
            image_variables=_image_variables(spec["template"]["spec"]),
        )


def find_operator(ctx: Context, settings: CheSettings, che_namespace: str) -> CheOperator | None:
    """The operator of a CheCluster in this namespace."""
    operator = _find_by_name(ctx, settings, che_namespace, CHE_OPERATOR)
    if operator:
        return operator
    try:
        return _find_by_name(ctx, settings, che_namespace, DEV_SPACES_OPERATOR)
    except Forbidden:
        # The RBAC of an earlier release lacks this permission, and everything else must keep working.
        return None


def _find_by_name(ctx: Context, settings: CheSettings, che_namespace: str, name: str) -> CheOperator | None:
    """One that is running is preferred to one that is not."""
    query = Query(DEPLOYMENT, settings.operator_namespace or "", name)
    operators = ctx.informers.parsed(query, CheOperator.parse)

    candidates = []
    for namespace in _trusted_namespaces(settings, che_namespace):
        candidates += [operator for operator in operators if operator.namespace == namespace]
    return max(candidates, key=lambda operator: operator.is_running, default=None)


def _trusted_namespaces(settings: CheSettings, che_namespace: str) -> list[str]:
    """Anyone can give a Deployment the operator's name, and its images would be pulled onto the nodes."""
    if settings.operator_namespace:
        return [settings.operator_namespace]
    return [che_namespace, *_OLM_OPERATOR_NAMESPACES]


def _image_variables(pod_spec: Json) -> dict[str, str]:
    variables = {}
    for container in pod_spec["containers"]:
        for variable in container.get("env") or ():
            name = variable["name"]
            if name.startswith(VARIABLE_PREFIX) and variable.get("value"):
                variables[name] = variable["value"]
    return variables
