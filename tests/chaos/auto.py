"""A Deployment is released again and again, and its login rotates. Half of the seeds have `auto` on."""

import itertools
from datetime import UTC, datetime

from glowplug.capabilities.warm.records import seen_tags_name
from glowplug.reconcile.demand import copy_name
from tests.chaos.scene import LABEL, Part, changed, name_of
from tests.chaos.warm import holds
from tests.support.registries import pull_secret
from tests.support.warm import App
from tests.support.workloads import pod_spec, workload

SUCCESSOR_WARM = "next version warm before its rollout"

_SURELY_UNEXPIRED_SECONDS = 11 * 3600


class Auto(Part):
    capability = "warm"

    def __init__(self, scene):
        super().__init__(scene)
        self.is_on = scene.seed % 2 == 1
        self.weight = 2 if self.is_on else 0
        self.app = App(scene.registry, f"{scene.name}-auto")
        self.serial = itertools.count(1)
        self.digests = {}
        self.running = None
        self.login = None

        # The newest tag and when it was pushed, if Glowplug is sure to find it even without its event.
        self.successor = None

    def config(self):
        if not self.is_on:
            return {}
        return {"auto": {"namespaces": [self.scene.site], "optIn": True, "pullSecrets": ["regcred"]}}

    def arrange(self):
        if self.is_on:
            self.team_login_rotates()
            self.version_is_pushed()
            self.version_is_deployed()

    def changes(self):
        return [
            self.version_is_pushed,
            self.version_is_pushed,
            self.version_is_deployed,
            self.team_login_rotates,
        ]

    def version_is_pushed(self):
        now = self.scene.clock()
        tag = f"v1.{next(self.serial)}"
        was_listed = self.admin.get("ConfigMap", seen_tags_name(self.scene.site), self.scene.home)
        self.digests[tag] = self.app.push(tag, created=datetime.fromtimestamp(now, UTC))
        self.successor = (tag, now) if was_listed else None
        return [self.app.event(tag, digest=self.digests[tag], at=now)]

    def version_is_deployed(self):
        self.running = list(self.digests)[-1]
        self.successor = None
        pod = pod_spec(
            self.app.ref(self.running),
            secrets=["regcred"],
            nodeSelector={LABEL: self.scene.name, "pool": "web"},
            tolerations=[{"operator": "Exists"}],
        )
        body = workload("Deployment", self.scene.site, "team-web", pod, {"glowplug.dev/warm": "true"})
        self.scene.keep(self.admin.apply(body))
        return changed("deployments", self.scene.site, "team-web", group="apps")

    def team_login_rotates(self):
        secret = pull_secret({self.scene.registry.host: f"user:password-{next(self.serial)}"})
        metadata = {"name": "regcred", "namespace": self.scene.site}
        self.login = self.scene.keep(
            self.admin.apply(secret | {"apiVersion": "v1", "kind": "Secret", "metadata": metadata})
        )
        return []

    def calm(self):
        if self.is_on and not self.successor:
            self.version_is_pushed()  # Its event is lost.

    def not_ready(self):
        return self._missing(self.running) if self.is_on else ()

    def lacking(self):
        if not self.is_on:
            return
        yield from self._missing(self.running)
        if self._is_successor_due():
            missing = list(self._missing(self.successor[0]))
            yield from missing
            if not missing:
                self.scene.count(SUCCESSOR_WARM)
        copy = self.admin.get("Secret", copy_name(self.scene.site, "regcred"), self.scene.home)
        if not copy or copy["data"] != self.login["data"]:
            yield "the copy of the workload's pull Secret is not current"

    def orphans(self):
        copies = self.admin.list("Secret", self.scene.home, labels="glowplug.dev/from-namespace")
        for copy in copies:
            if name_of(copy) != copy_name(self.scene.site, "regcred"):
                yield f"Secret {name_of(copy)}"

    def _is_successor_due(self):
        # Successors are in no other place than these records.
        has_lost_a_record = any(name.startswith("glowplug-auto-") for name in self.scene.damaged)
        if self.successor is None or has_lost_a_record:
            return False
        return self.scene.clock() - self.successor[1] < _SURELY_UNEXPIRED_SECONDS

    def _missing(self, tag):
        for node in self.admin.list("Node", labels=f"{LABEL}={self.scene.name},pool=web"):
            if not holds(node, self.app, tag, self.digests[tag]):
                yield f"{name_of(node)} lacks the workload's {tag}"
