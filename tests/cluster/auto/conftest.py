"""Other tests share the cluster, so each has its own namespaces, and nodes that only its pods tolerate."""

import pytest

from tests.support.waiting import eventually
from tests.support.warm import App, unique
from tests.support.workloads import pod_spec, workload


class Team:
    def __init__(self, admin):
        self.admin = admin
        self.name = unique("team")
        admin.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.name}})
        eventually(lambda: admin.get("ServiceAccount", "default", self.name))

    def apply(self, kind, name, *images, replicas=0, annotations=None, **pod):
        return self.admin.apply(
            workload(kind, self.name, name, pod_spec(*images, **pod), annotations, replicas)
        )

    def events(self, name):
        """From reason to message, for those that Glowplug sent."""
        events = self.admin.list("Event", self.name, fields=f"source=glowplug,involvedObject.name={name}")
        return {event["reason"]: event["message"] for event in events}


@pytest.fixture
def new_team(sandbox):
    teams = []

    def make():
        teams.append(Team(sandbox.admin))
        return teams[-1]

    yield make
    for team in teams:
        sandbox.admin.delete("Namespace", team.name)


@pytest.fixture
def team(new_team):
    return new_team()


@pytest.fixture
def app(sandbox):
    return App(sandbox.registry)


@pytest.fixture
def pool(sandbox):
    """Simulated nodes, none at first. `pool.placement` has the fields that put a pod on them."""
    name = unique("pool")
    with sandbox.simulated_nodes(0, labels={"pool": name}) as nodes:

        def join(taints=(), **options):
            own = {"key": name, "effect": "NoSchedule"}
            return nodes.add(unique("node"), taints=[own, *taints], **options)["metadata"]["name"]

        nodes.join = join
        nodes.placement = {
            "nodeSelector": {"pool": name},
            "tolerations": [{"key": name, "operator": "Exists"}],
        }
        yield nodes
