"""A cluster in memory, with the ticks of `report` and the command's reading."""

import pytest

from glowplug.admin.report.as_json import as_json
from glowplug.admin.report.build import build
from glowplug.admin.report.evidence import Reader
from glowplug.capabilities.report.observe import observe
from glowplug.capabilities.report.plan import plan
from glowplug.capabilities.report.records import HISTORY, HISTORY_NAME
from glowplug.capabilities.report.totals import merged
from glowplug.cluster.kinds import EVENT, NODE, POD
from glowplug.cluster.units import show_time
from glowplug.config.common import Common
from glowplug.reconcile.context import Context, Mode
from glowplug.reconcile.plan import apply
from tests.support.workloads import pod_spec, workload
from tests.unit.warm import model


class Api(model.Api):
    def __init__(self, clock):
        super().__init__(clock)
        self.errors = {}

    def parsed(self, query, parse):
        if query.kind in self.errors:
            raise self.errors[query.kind]
        return super().parsed(query, parse)


class Cluster:
    def __init__(self):
        self.clock = model.Clock()
        self.api = Api(self.clock)

    @property
    def now(self):
        return self.clock.monotonic()

    def context(self, mode=Mode.FULL):
        return Context(model.NAMESPACE, Common(), self.api, self.api, None, self.clock.monotonic, mode)

    def record(self, *events):
        for event in events:
            self.api.put(EVENT, event)

    def expire_events(self):
        for event in self.api.all(EVENT):
            if event["lastTimestamp"] < show_time(self.now - 3600):
                del self.api.objects[EVENT, event["metadata"]["name"]]

    def add(self, kind, body, age):
        body["metadata"]["creationTimestamp"] = show_time(self.now - age)
        self.api.put(kind, body)

    def add_node(self, name="node", age=86400, pool="general", images=()):
        listed = [{"names": [image], "sizeBytes": size} for image, size in dict(images).items()]
        metadata = {"name": name, "labels": {"karpenter.sh/nodepool": pool}}
        self.add(NODE, {"metadata": metadata, "status": {"images": listed}}, age)

    def add_pod(self, name, image, age, status=None, **spec):
        body = workload("Pod", "shop", name, pod_spec(image, **spec)) | {"status": status}
        body["metadata"]["uid"] = f"Pod-shop-{name}"
        self.add(POD, body, age)

    def planned(self):
        return plan(observe(self.context()))

    def apply(self, planned):
        """Returns the metrics that were emitted."""
        results = apply(self.context(), planned.steps)
        done = [step for step, result in zip(planned.steps, results, strict=True) if result.is_done]
        return [sample for step in done for sample in step.samples]

    def tick(self):
        return self.apply(self.planned())

    def history(self):
        return HISTORY.read(self.context(), HISTORY_NAME).value

    def totals(self):
        return merged(period.totals for period in self.history().periods)

    def report(self, since=86400):
        evidence = Reader(self.context(Mode.STATUS), print).read()
        return build(evidence, self.now - since, model.NAMESPACE)

    def json(self, since=86400):
        return as_json(self.report(since))


@pytest.fixture
def cluster():
    return Cluster()
