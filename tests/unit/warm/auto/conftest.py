"""The model of `warm`, with teams: namespaces that have workloads, Secrets and Events of their own."""

import pytest
import yaml

from glowplug.capabilities.warm.auto.workloads.kinds import all_kinds
from glowplug.cluster.kinds import EVENT, JOB, NAMESPACE, NODE, SECRET
from glowplug.events.triggers import Push
from glowplug.manager.configuration import parse
from tests.support.registries import pull_secret
from tests.support.workloads import pod_spec, workload
from tests.unit.warm import model as base


class Api(base.Api):
    """It keeps the teams' objects apart from Glowplug's own."""

    def __init__(self, clock):
        super().__init__(clock)
        self.of_teams = {}
        self.errors = {}
        self.lists = []

    def get(self, kind, namespace, name):
        if namespace in ("", base.NAMESPACE):
            return super().get(kind, namespace, name)
        if kind in self.errors:
            raise self.errors[kind]
        return self.of_teams.get((kind, namespace, name))

    def parsed(self, query, parse):
        if query.namespace == base.NAMESPACE or query.kind in (NODE, NAMESPACE) or not query.kind.namespaced:
            return super().parsed(query, parse)
        self.lists.append(query)
        if query.kind in self.errors:
            raise self.errors[query.kind]
        found = []
        for (kind, namespace, _), body in self.of_teams.items():
            if kind == query.kind and query.namespace in ("", namespace) and base.has_fields(query, body):
                found.append(parse(body))
        return found


class Teams(base.Model):
    def __init__(self, registry, clock):
        super().__init__(registry, clock)
        self.api = Api(clock)
        self.auto()

    def auto(self, rules=(), **settings):
        config = {"auto": settings, "warm": list(rules), "gate": {"taint": base.TAINT}}
        self.configuration = parse(yaml.safe_dump(config))

    def node(self, name="node", gated=False, labels=None, taints=(), arch="amd64", **status):
        self.join(name, gated, arch)
        body = self.api.get(NODE, "", name)
        body["metadata"]["labels"] |= labels or {}
        body["spec"]["taints"] += taints
        body["status"] |= {"allocatable": {"cpu": "4", "memory": "16Gi"}, **status}

    def namespace(self, name, **metadata):
        self.api.put(NAMESPACE, {"metadata": {"name": name, **metadata}})

    def apply(self, body, kind=None):
        metadata = body["metadata"]
        namespace = metadata["namespace"]
        if not self.api.get(NAMESPACE, "", namespace):
            self.namespace(namespace)
        if kind is None:
            kinds = all_kinds(self.configuration.settings["warm"].auto)
            (kind,) = [each.kind for each in kinds if (each.kind.api_version, each.kind.name) == _type(body)]
        metadata.setdefault("uid", f"{kind.name}-{namespace}-{metadata['name']}")
        self.api.of_teams[kind, namespace, metadata["name"]] = body

    def deploy(self, *images, namespace="shop", name="web", annotations=None, replicas=1, **pod):
        spec = pod_spec(*map(self.ref, images), **pod)
        self.apply(workload("Deployment", namespace, name, spec, annotations, replicas))

    def remove(self, namespace, name):
        for key in [key for key in self.api.of_teams if key[1:] == (namespace, name)]:
            del self.api.of_teams[key]

    def login(self, namespace, login, name="regcred", key=None):
        secret = pull_secret({key or self.registry.host: login})
        self.apply(secret | {"metadata": {"name": name, "namespace": namespace}}, SECRET)

    def release(self, *names, **options):
        """Pushes images, and delivers the registry's events."""
        self.push(*names, **options)
        self.clock.sleep(1)
        now = self.clock.monotonic()
        self.run(*(Push(self.registry.host, *name.split(":"), received=now) for name in names))

    def events(self, reason=None):
        """As (namespace, workload, reason), or with a reason as (workload, message)."""
        found = []
        for event in self.api.all(EVENT):
            about = event["involvedObject"]
            if reason is None:
                found.append((about["namespace"], about["name"], event["reason"]))
            elif event["reason"] == reason:
                found.append((about["name"], event["message"].replace(self.ref(""), "")))
        return sorted(found)

    def on_nodes(self):
        """From each node to the images that Jobs have been made for."""
        found = {}
        for job in self.jobs:
            spec = job["spec"]["template"]["spec"]
            images = [container["image"].removeprefix(self.ref("")) for container in spec["containers"][1:]]
            found.setdefault(spec["nodeName"], set()).update(images)
        return found

    def _finish_jobs(self):
        self.jobs += [job for job in self.api.all(JOB) if job not in self.jobs]
        super()._finish_jobs()


def _type(body):
    return body["apiVersion"], body["kind"]


@pytest.fixture
def teams(model):
    teams = Teams(model.registry, model.clock)
    teams.jobs = []
    return teams
