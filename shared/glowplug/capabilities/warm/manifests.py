"""What `glowplug init` installs for `warm` beside its RBAC."""

from importlib.resources import files

from glowplug.capabilities.warm.demand.requests import REQUESTS_NAME
from glowplug.capabilities.warm.settings import GateSettings
from glowplug.cluster.kinds import (
    CLUSTER_ROLE,
    CLUSTER_ROLE_BINDING,
    CONFIG_MAP,
    CRON_JOB,
    EVENT,
    JOB,
    NODE,
    POD,
    ROLE,
    SERVICE_ACCOUNT,
    Json,
)
from glowplug.config.common import Common
from glowplug.reconcile import pods
from glowplug.reconcile.ownership import new_object
from glowplug.reconcile.reconciler import READ, Permission

# Not `warm`, or its passes would take these objects for their own.
_OWNER = "warm-extras"
_GATE = "glowplug-gate"
_MARGIN_SECONDS = 60  # The functions go first.


def for_pipelines(namespace: str) -> list[Json]:
    """The roles for `glowplug warm`, bound to nobody: to leave a request, and to watch it being met."""
    name = f"{namespace}-pipeline"
    own = [Permission(CONFIG_MAP, ("patch",), names=(REQUESTS_NAME,))]
    own += [Permission(kind, READ) for kind in (CONFIG_MAP, JOB, POD, EVENT)]
    return [
        new_object(CONFIG_MAP, _OWNER, namespace, REQUESTS_NAME),
        new_object(ROLE, _OWNER, namespace, name, rules=[permission.rule for permission in own]),
        new_object(CLUSTER_ROLE, _OWNER, "", name, rules=[Permission(NODE, ("list", "watch")).rule]),
    ]


def for_gate(gate: GateSettings, common: Common, namespace: str) -> list[Json]:
    """The CronJob that lifts overdue taints when the functions are down, with an account of its own."""
    role = f"{namespace}-gate"
    binding: Json = {
        "roleRef": {"apiGroup": CLUSTER_ROLE.group, "kind": CLUSTER_ROLE.name, "name": role},
        "subjects": [{"kind": SERVICE_ACCOUNT.name, "name": _GATE, "namespace": namespace}],
    }
    spec = {
        "schedule": "*/5 * * * *",
        "concurrencyPolicy": "Replace",
        "successfulJobsHistoryLimit": 0,
        "failedJobsHistoryLimit": 1,
        "jobTemplate": {
            "spec": {"backoffLimit": 1, "activeDeadlineSeconds": 280, "template": _pod(gate, common)}
        },
    }
    return [
        new_object(SERVICE_ACCOUNT, _OWNER, namespace, _GATE),
        new_object(CLUSTER_ROLE, _OWNER, "", role, rules=[Permission(NODE, ("list", "patch")).rule]),
        new_object(CLUSTER_ROLE_BINDING, _OWNER, "", role, **binding),
        new_object(CRON_JOB, _OWNER, namespace, _GATE, spec=spec),
    ]


def _pod(gate: GateSettings, common: Common) -> Json:
    script = files(__package__).joinpath("gate/failsafe.py").read_text()
    container = pods.container("lift", str(gate.image), (), "IfNotPresent")
    container["command"] = ["python3", "-c", script, gate.taint, f"{gate.timeout + _MARGIN_SECONDS:g}"]
    container["resources"]["limits"]["memory"] = "128Mi"
    template = pods.template(
        common, {}, [container], (), pods.NOBODY, nodeSelector={"kubernetes.io/os": "linux"}
    )
    spec = template["spec"]
    spec |= {"serviceAccountName": _GATE, "automountServiceAccountToken": True}  # Whatever podTemplate says.
    # It has to run even if every node is gated.
    spec["tolerations"] = [*spec.get("tolerations", ()), {"key": gate.taint, "operator": "Exists"}]
    return template
