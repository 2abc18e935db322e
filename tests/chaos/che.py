"""A CheCluster's list changes. Half of the seeds run native mode; in the others this plays OLM."""

import contextlib
import itertools
import json

from glowplug.capabilities.che import kinds
from glowplug.capabilities.che.records import copy_name, installation_name
from tests.chaos.scene import LABEL, Part, changed, is_glowplugs, name_of, uid_of
from tests.chaos.warm import holds
from tests.sandbox.admin import ApiError
from tests.support import che
from tests.support.warm import App

INSTALLED = "puller's operator installed"

_NAME = "eclipse-che"
_THEIRS = "example.com/theirs"


class Che(Part):
    capability = "che"
    weight = 1.5

    def __init__(self, scene):
        super().__init__(scene)
        self.is_native, self.serial = scene.seed % 4 < 2, itertools.count(1)
        self.site, self.app = che.Che(self.admin, scene.site), App(scene.registry, f"{scene.name}-editor")
        self.enabled, self.has_login = not self.is_native, self.is_native
        self.tag = self.digest = self.login = None

    def config(self):
        native = {"mode": "native", "cheClusters": [self.site.key], "pullSecrets": [self._login_key]}
        return {"che": {"operatorNamespace": self.scene.site, **(native if self.is_native else {})}}

    def arrange(self):
        scene, site = self.scene, self.site
        self._release()
        cluster = site.add_cluster(enable=self.enabled, finalizers=[_THEIRS], **self._spec())
        scene.keep(cluster, "their finalizer", lambda body: _THEIRS in body["metadata"]["finalizers"])
        if self.is_native:
            scene.keep(cluster)
            self.login_rotates()
        else:
            site.offer_package()
            scene.keep(site.create(kinds.PULLER, "theirs", spec={}))
            scene.watch(kinds.SUBSCRIPTION.path(scene.site), self._play_olm)

    def changes(self):
        own = [self.login_rotates, self.login_comes_or_goes] if self.is_native else [self.puller_flips] * 2
        return [self.che_list_changes, *own]

    def che_list_changes(self):
        self._release()
        return self._update()

    def puller_flips(self):
        self.enabled = not self.enabled
        return self._update()

    def login_comes_or_goes(self):
        self.has_login = not self.has_login
        return self._update()

    def login_rotates(self):
        password = f"password-{next(self.serial)}"
        self.login = self.scene.keep(self.site.set_pull_secret("login", "example.com", "user", password))
        return changed("secrets", self.scene.site, "login")

    def lacking(self):
        if self.is_native:
            for node in self.admin.list("Node", labels=f"{LABEL}={self.scene.name},pool=web"):
                if not holds(node, self.app, self.tag, self.digest):
                    yield f"{name_of(node)} lacks Che's {self.tag}"
            if self.has_login and (self._copy() or {}).get("data") != self.login["data"]:
                yield "the copy of Che's pull Secret is not current"
        elif self.enabled:
            if len(made := self._made()) < 4:
                yield f"of the puller's four objects there are only {made}"
            elif self.app.ref(self.tag) not in self.site.puller["spec"]["images"]:
                yield "the puller's list is not current"
            if kinds.FINALIZER not in self.site.finalizers:
                yield "the CheCluster lacks the finalizer"

    def orphans(self):
        if self.enabled and len(self._made()) == 4 and not self._knows_version():
            yield "the version that OLM has just installed, which no record names"
        if self.is_native and not self.has_login and self._copy():
            yield "the copy of Che's pull Secret"
        if not self.is_native and not self.enabled:
            yield from self._made()
            if kinds.FINALIZER in self.site.finalizers:
                yield "the finalizer on the CheCluster"
        if not (self.enabled or self.has_login):
            records = self.admin.list("ConfigMap", self.scene.home, labels="glowplug.dev/capability=che")
            yield from (f"ConfigMap {name_of(record)}" for record in records)

    def remove(self):
        with contextlib.suppress(ApiError):
            self.site.patch(kinds.CHE_CLUSTER, _NAME, {"metadata": {"finalizers": None}})
            self.site.delete(kinds.CHE_CLUSTER, _NAME)

    def _play_olm(self, change, subscription):
        """Names the version in the Subscription's status, and installs it unless that has gone by then."""
        if change != "ADDED":
            return
        status = {
            "currentCSV": che.VERSION,
            "installedCSV": che.VERSION,
            "lastUpdated": "2026-01-01T00:00:00Z",
        }
        spec = {"displayName": "Image Puller", "install": {"strategy": "deployment"}}
        with contextlib.suppress(ApiError):
            self.site.create(kinds.SERVICE_VERSION, che.VERSION, spec=spec)
        try:
            patch = {"metadata": {"uid": uid_of(subscription)}, "status": status}
            self.site.patch(kinds.SUBSCRIPTION, kinds.PACKAGE, patch, "status")
            self.scene.count(INSTALLED)
        except ApiError:
            with contextlib.suppress(ApiError):
                self.site.delete(kinds.SERVICE_VERSION, che.VERSION)

    def _knows_version(self):
        record = self.admin.get("ConfigMap", installation_name(self.scene.site), self.scene.home)
        return record and all(name in str(record["data"]) for name in self.site.all(kinds.SERVICE_VERSION))

    def _made(self):
        ours = (kinds.OPERATOR_GROUP, kinds.SUBSCRIPTION, kinds.PULLER)
        made = [kind.name for kind in ours for body in self.site.all(kind).values() if is_glowplugs(body)]
        return made + [kinds.SERVICE_VERSION.name] * len(self.site.all(kinds.SERVICE_VERSION))

    def _release(self):
        self.tag = str(next(self.serial))
        self.digest = self.app.push(self.tag)

    def _spec(self):
        return {
            "images": f"editor={self.app.ref(self.tag)};",
            "nodeSelector": json.dumps({**self.scene.labels, "pool": "web"}),
            "tolerations": json.dumps([{"operator": "Exists"}]),
            "imagePullSecrets": "login" if self.has_login else None,
        }

    def _update(self):
        self.site.change_cluster(enable=self.enabled, **self._spec())
        return changed("checlusters", self.scene.site, _NAME, group=kinds.CHE_CLUSTER.group)

    @property
    def _login_key(self):
        return f"{self.scene.site}/login"

    def _copy(self):
        return self.admin.get("Secret", copy_name(self._login_key), self.scene.home)
