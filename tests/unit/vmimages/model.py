"""A model of the API server, the Job controller and a cloud, in which a test decides what happens when."""

import itertools
import json
from unittest.mock import Mock

from msgspec.structs import replace

from glowplug.capabilities.vmimages.reconciler import RECONCILER
from glowplug.capabilities.vmimages.records import STATE, State
from glowplug.capabilities.vmimages.settings import VmImageSettings
from glowplug.cluster.errors import Conflict, NotFound
from glowplug.cluster.kinds import CONFIG_MAP, JOB, NAMESPACE, POD, SECRET
from glowplug.cluster.units import show_time
from glowplug.reconcile.context import Context
from tests.support.vmimages import AWS_CONFIG, AWS_SECRET, CREATE, DELETE, RECORD, encoded

OWN, PEER, KEY = "glowplug", "peer", "PODVM_AMI_ID"


def manifest(name, *containers):
    pod = {"restartPolicy": "Never", "containers": [{"name": each, "image": "i"} for each in containers]}
    spec = {"parallelism": 1, "backoffLimit": 1, "template": {"spec": pod}}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": spec}


def merged(base, patch):
    if not isinstance(patch, dict):
        return patch
    both = {**base, **{key: merged(base.get(key) or {}, value) for key, value in patch.items()}}
    return {key: value for key, value in both.items() if value is not None}


class Api:
    """Has the verbs of `Cluster`, with its preconditions. Stored objects are replaced, never changed."""

    def __init__(self):
        self.now = 1_800_000_000.0
        self.objects, self.logs, self.transport = {}, {}, Mock()
        self.before_read = lambda kind: None
        self._serial = itertools.count(1)

    def all(self, kind):
        return [body for key, body in self.objects.items() if key[0] == kind.name]

    def put(self, kind, body):
        serial = str(next(self._serial))
        new = {"uid": f"uid-{serial}", "creationTimestamp": show_time(self.now)}
        body = body | {"metadata": new | body["metadata"] | {"resourceVersion": serial}}
        self.objects[_key(kind, body)] = body
        return body

    def edit(self, kind, body, patch):
        return self.put(kind, merged(self.objects[_key(kind, body)], patch))

    def remove(self, kind, body, propagation="Background"):
        del self.objects[_key(kind, body)]
        for pod in self.all(POD):
            if [owner["uid"] for owner in pod["metadata"].get("ownerReferences", ())] == [_uid(body)]:
                if propagation == "Orphan":
                    self.edit(POD, pod, {"metadata": {"ownerReferences": None}})
                else:
                    self.remove(POD, pod)

    def get(self, kind, namespace, name):
        self.before_read(kind)
        return self.objects.get((kind.name, namespace, name))

    def items(self, query):
        self.before_read(query.kind)
        return self.all(query.kind)

    def parsed(self, query, parse):
        found = self.items(query)
        return [parse(body) for body in found if body["metadata"]["namespace"] == query.namespace]

    def log(self, namespace, pod, container):
        if not self.get(POD, namespace, pod):
            raise NotFound(pod)
        return self.logs.get((pod, container), "")

    def serves(self, kind):
        return False

    def create(self, kind, body):
        if _key(kind, body) in self.objects:
            raise Conflict("it exists")
        return self.put(kind, body)

    def replace(self, kind, body):
        old = self._stored(_key(kind, body), body["metadata"]["resourceVersion"])
        return self.put(kind, merged(body, {"metadata": {"uid": _uid(old)}}))

    def patch(self, target, patch, subresource=""):
        version = patch.get("metadata", {}).get("resourceVersion")
        old = self._stored((target.kind.name, target.namespace, target.name), version)
        return self.edit(target.kind, old, patch)

    def delete(self, target, version="", propagation="Background"):
        key = target.kind.name, target.namespace, target.name
        if key in self.objects:
            if _uid(self._stored(key, version)) != target.uid:
                raise Conflict("it is another")
            self.remove(target.kind, self.objects[key], propagation)
        return {}

    def _stored(self, key, version):
        if key not in self.objects:
            raise NotFound(str(key))
        if version and version != self.objects[key]["metadata"]["resourceVersion"]:
            raise Conflict("it has changed")
        return self.objects[key]


class Model:
    def __init__(self, **settings):
        self.api = api = Api()
        self.cloud = set()
        self.started = []  # Every Job that has had a pod.
        self.configure(**settings)
        informers = Mock(parsed=lambda *_: [], record_write=lambda *_: None, record_delete=lambda _: None)
        self.ctx = Context(OWN, None, api, informers, None, lambda: api.now)
        jobs = {CREATE: manifest("creation", "create", "result"), DELETE: manifest("deletion", "delete")}
        api.put(NAMESPACE, {"metadata": {"name": PEER}})
        self.config = api.put(CONFIG_MAP, _named(PEER, "peer-pods-cm", data=AWS_CONFIG))
        self.secret = api.put(SECRET, _named(PEER, "peer-pods-secret", data=encoded(AWS_SECRET)))
        texts = {key: json.dumps(job) for key, job in jobs.items()}
        self.manifests = api.put(CONFIG_MAP, _named(OWN, "glowplug-vm-jobs", data=texts))

    def configure(self, **settings):
        own = {"namespace": PEER, "state": "present", "provider": "aws", "fips": False}
        self.settings = VmImageSettings.model_validate(own | settings)

    def set(self, **values):
        self.api.edit(CONFIG_MAP, self.config, {"data": values})

    def lose(self, name):
        self.api.objects.pop((CONFIG_MAP.name, OWN, name), None)

    def damage(self, name):
        body = self.api.objects.get((CONFIG_MAP.name, OWN, name))
        if body:
            self.api.edit(CONFIG_MAP, body, {"data": {"state.json": "{oops"}})

    def with_context(self, **changes):
        self.ctx = replace(self.ctx, **changes)

    @property
    def values(self):
        return self.api.objects[_key(CONFIG_MAP, self.config)]["data"]

    @property
    def state(self):
        body = self.api.objects.get((CONFIG_MAP.name, OWN, RECORD))
        return STATE.decode(body).value if body else State()

    def plan(self):
        """Without settings, the capability has left the configuration."""
        if not self.settings:
            return RECONCILER.teardown(self.ctx)
        return RECONCILER.plan(RECONCILER.observe(self.ctx, self.settings))

    def tick(self):
        """Passes until nothing is left to write. Returns how things stand, by reason."""
        for _ in range(20):
            plan = self.plan()
            for action in (action for step in plan.steps for action in step.actions):
                action.run(self.ctx)
            self.make_pods()
            if not plan.steps:
                return {outcome.reason: outcome for outcome in plan.outcomes}
        raise AssertionError(f"still writing: {plan.steps}")

    def settle(self):
        """Ticks, and lets every Job succeed."""
        while True:
            outcomes = self.tick()
            if not self.running():
                return outcomes
            self.succeed()

    def make_pods(self):
        for job in self.api.all(JOB):
            if not job["spec"].get("suspend") and _uid(job) not in map(_uid, self.started):
                self.started.append(job)
                self.make_pod(job)

    def make_pod(self, job):
        name, template = (
            f"{job['metadata']['name']}-{_uid(job)}-{len(self.api.all(POD))}",
            job["spec"]["template"],
        )
        metadata = {
            "name": name,
            "namespace": job["metadata"]["namespace"],
            "labels": template["metadata"]["labels"] | {"batch.kubernetes.io/controller-uid": _uid(job)},
            "ownerReferences": [{"kind": "Job", "uid": _uid(job)}],
        }
        self.report(self.api.put(POD, {"metadata": metadata, "spec": template["spec"]}), "Running")

    def running(self):
        """The pods that are at work."""
        pods = self.api.all(POD)
        return [pod for pod in pods if pod["status"]["phase"] == "Running" and not pod["status"].get("hung")]

    def report(self, pod, phase, **states):
        names = [container["name"] for container in pod["spec"]["containers"]]
        statuses = [{"name": name, "state": states.get(name, {"running": {}})} for name in names]
        return self.api.edit(POD, pod, {"status": {"phase": phase, "containerStatuses": statuses}})

    def succeed(self, printed=None):
        pod = self.running()[0]
        name, container = pod["metadata"]["name"], pod["spec"]["containers"][0]
        if container["name"] == "create":
            self.cloud.add(f"ami-{name}")
            self.api.logs[name, "result"] = f"ami-{name}\n" if printed is None else printed
        else:
            self.cloud.discard(environment(container)[KEY])
        self.report(pod, "Succeeded", **dict.fromkeys(("create", "result", "delete"), exited(0)))
        self.end_job(pod, "Complete")

    def fail(self, message="", log="", retried=False):
        pod = self.running()[0]
        self.api.logs[pod["metadata"]["name"], "delete"] = log
        self.report(pod, "Failed", **dict.fromkeys(("create", "result", "delete"), exited(1, message)))
        if retried:
            self.make_pod(self.api.all(JOB)[0])
        else:
            self.end_job(pod, "Failed", "BackoffLimitExceeded")

    def hang(self):
        """The build container fails, and `result` waits."""
        pod = self.report(self.running()[0], "Running", create=exited(2))
        self.api.edit(POD, pod, {"status": {"hung": True}})

    def end_job(self, pod, condition, reason=""):
        for job in self.api.all(JOB):
            if _uid(job) in pod["metadata"]["labels"].values():
                conditions = [{"type": condition, "status": "True", "reason": reason, "message": "it ended"}]
                self.api.edit(JOB, job, {"status": {"conditions": conditions}})

    @property
    def builds(self):
        return sum(job["metadata"]["name"] == "creation" for job in self.started)


def exited(code, message=""):
    return {"terminated": {"exitCode": code, "reason": "Error" if code else "Completed", "message": message}}


def environment(container):
    return {entry["name"]: entry.get("value", entry.get("valueFrom")) for entry in container["env"]}


def _named(namespace, name, **fields):
    return {"metadata": {"namespace": namespace, "name": name}, **fields}


def _key(kind, body):
    return kind.name, body["metadata"].get("namespace", ""), body["metadata"]["name"]


def _uid(body):
    return body["metadata"]["uid"]
