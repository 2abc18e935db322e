"""A team's namespace on real nodes, and how long its pods wait for images."""

import re

from tests.sandbox.registry import Registry
from tests.support.waiting import eventually
from tests.support.workloads import pod_spec, workload

_WAIT = re.compile(r"Successfully pulled image .* \((?P<duration>\S+) including waiting\)")
_DURATION_PART = re.compile(r"([\d.]+)(ms|m|s)")
_SECONDS_IN = {"ms": 0.001, "s": 1, "m": 60}


class Shop:
    def __init__(self, sandbox, host, name):
        """Its images are pushed to and pulled from `host`."""
        self.sandbox = sandbox
        self.admin = sandbox.admin
        self.name = name
        self.registry = Registry(sandbox.layout, f"http://{host}")
        self.admin.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})
        eventually(lambda: self.admin.get("ServiceAccount", "default", name))

    def ref(self, app, tag):
        return f"{self.registry.host}/{self.name}/{app}:{tag}"

    def build(self, app, megabytes):
        """Uploads an image of new, incompressible content, and returns its digest. It has no tag yet."""
        return self.sandbox.registry.push(f"{self.name}/{app}", None, size=megabytes * 10**6, busybox=True)

    def tag(self, app, digest, tag):
        self.registry.tag(f"{self.name}/{app}", digest, tag)

    def apply(self, kind, app, tag, name=None, command=("sleep", "3600"), annotations=None, **fields):
        """A kind that has replicas gets two, on different nodes."""
        pod = pod_spec(self.ref(app, tag), terminationGracePeriodSeconds=0, **fields)
        pod["containers"][0]["command"] = list(command)
        if kind in ("Deployment", "StatefulSet"):
            pod["topologySpreadConstraints"] = [_spread(app)]
        self.admin.apply(workload(kind, self.name, name or app, pod, annotations, replicas=2))

    def until_running(self, app, tag, count):
        def is_running(pod):
            return pod["spec"]["containers"][0]["image"] == self.ref(app, tag) and _has_started(pod)

        eventually(lambda: sum(map(is_running, self.admin.list("Pod", self.name))) >= count, timeout=240)

    def waits(self):
        """By the UID of each of the kubelets' Events about a pull, the seconds that its pod waited."""
        waits = {}
        for event in self.admin.list("Event", self.name, fields="reason=Pulled"):
            match = _WAIT.match(event["message"])
            parts = _DURATION_PART.findall(match["duration"]) if match else ()
            waits[event["metadata"]["uid"]] = sum(float(number) * _SECONDS_IN[unit] for number, unit in parts)
        return waits

    def remove_images(self, node):
        names = self.sandbox.ctr(node, "images", "list").splitlines()
        digests = {line.split()[2] for line in names if f"/{self.name}/" in line}
        # The runtime also names each image by its ID, which would keep the layers.
        ours = [line.split()[0] for line in names if line.split()[2] in digests]
        if ours:
            self.sandbox.ctr(node, "images", "remove", "--sync", *ours)


def _spread(app):
    return {
        "maxSkew": 1,
        "topologyKey": "kubernetes.io/hostname",
        "whenUnsatisfiable": "ScheduleAnyway",
        "labelSelector": {"matchLabels": {"app": app}},
        "matchLabelKeys": ["pod-template-hash"],
    }


def _has_started(pod):
    return pod["status"]["phase"] in ("Running", "Succeeded")
