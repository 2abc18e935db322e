"""What `glowplug init` installs so that pipelines can run `glowplug warm`."""

from glowplug.capabilities.warm.demand.requests import REQUESTS_NAME
from glowplug.cluster.kinds import CLUSTER_ROLE, CONFIG_MAP, EVENT, JOB, NODE, POD, ROLE, Json
from glowplug.reconcile.ownership import new_object
from glowplug.reconcile.reconciler import READ, Permission

OWNER = "warm-extras"
"""The capability label of installed objects. With `warm`, a pass would take them for its own."""


def pipeline_manifests(namespace: str) -> list[Json]:
    """The roles allow leaving a request, and watching it being met. They are bound to nobody."""
    name = f"{namespace}-pipeline"
    rules = [Permission(CONFIG_MAP, ("patch",), names=(REQUESTS_NAME,)).rule]
    for kind in (CONFIG_MAP, JOB, POD, EVENT):
        rules.append(Permission(kind, READ).rule)
    watch_nodes = Permission(NODE, ("list", "watch"))
    return [
        new_object(CONFIG_MAP, OWNER, namespace, REQUESTS_NAME),
        new_object(ROLE, OWNER, namespace, name, rules=rules),
        new_object(CLUSTER_ROLE, OWNER, "", name, rules=[watch_nodes.rule]),
    ]
