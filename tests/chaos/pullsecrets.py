"""Namespaces and labels come and go, and tokens age. A Secret that is wanted is never deleted or spoilt."""

import contextlib
import itertools
import math
from collections import defaultdict

from tests.chaos.scene import Part, changed, is_glowplugs, name_of, uid_of, version_of
from tests.sandbox.admin import ApiError
from tests.support.hosts import background
from tests.support.pullsecrets import HOUR, PULL_SECRET, Aws, Tenants, encoded, new_host, password_in

INVARIANT = "no valid Secret is lost"
RENEWED = "Secret renewed"

_ACCOUNT = "builder"
_SHORT_LIFE = 140  # Two jumps of the clock make a token due.
_MOST = 2


class PullSecrets(Part):
    capability = "pullSecrets"
    weight = 3

    def __init__(self, scene):
        super().__init__(scene)
        self.host, self.key, self.serial = new_host(), "", itertools.count(1)
        self.aws, self.stack = Aws(scene.clock), contextlib.ExitStack()
        self.asking, self.squatted = {}, set()  # By tenant: whether it has the label.
        self.unwanted = defaultdict(list)  # By namespace: [from, until], as resourceVersions.
        self.made, self.gone = {}, {}  # By the Secret's UID: the resourceVersion of that.
        self.expiries = {}  # By password.

    def config(self):
        return {"pullSecrets": {"registries": [{"host": self.host}], "serviceAccounts": [_ACCOUNT]}}

    def arrange(self):
        self.aws.life = _SHORT_LIFE
        self.aws.on_token = lambda password: self.expiries.update(
            {password: self.aws.clock() + self.aws.life}
        )
        self.stack.enter_context(background(self.aws))
        self.scene.glowplug.environ.update(self.aws.environ)
        self.keys_rotate()
        self._furnish(self.scene.site, asking=False)
        if self.dice.random() < 0.8:
            self.label_flips()
        self.scene.watch("/api/v1/secrets", self._follow, fieldSelector=f"metadata.name={self.host}")

    def changes(self):
        return [
            *[self.label_flips] * 3,
            *[self.keys_rotate, self.aws_refuses_or_relents, self.secret_is_deleted, self.account_is_edited],
            *[self.tenant_brings_its_own_secret] * (not self.squatted),
            *[self.namespace_comes] * (len(self.asking) < _MOST),
            *[self.namespace_goes] * (len(self.asking) > 1) * 2,
        ]

    def namespace_comes(self):
        name = f"{self.scene.name}-tenant-{next(self.serial)}"
        self.scene.keep(self.scene.create("Namespace", name, labels={self.host: "true"}))
        self._furnish(name, asking=True)
        return changed("namespaces", "", name, "create") + changed(
            "serviceaccounts", name, _ACCOUNT, "create"
        )

    def namespace_goes(self):
        name = self.dice.choice([name for name in self.asking if name != self.scene.site])
        self.unwanted[name].append([version_of(self.admin.get("Namespace", name)), math.inf])
        del self.asking[name]
        self.admin.delete("Namespace", name)
        return changed("namespaces", "", name, "delete")

    def label_flips(self):
        name = self._tenant()
        self.asking[name] = asks = not self.asking[name]
        labels = {self.host: "true" if asks else None}
        version = version_of(self.admin.patch("Namespace", name, {"metadata": {"labels": labels}}))
        if asks:
            self.unwanted[name][-1][1] = version
        else:
            self.unwanted[name].append([version, math.inf])
        return changed("namespaces", "", name)

    def keys_rotate(self):
        self.key = f"KEY{next(self.serial)}"
        keys = self.scene.keep(Tenants(self.admin).store_keys(self.scene.home, self.host, self.key))
        return changed("secrets", self.scene.home, name_of(keys))

    def aws_refuses_or_relents(self):
        self.aws.refusals = {} if self.aws.refusals else {self.key: 403}
        return []

    def secret_is_deleted(self):
        name = self._tenant()
        self.squatted.discard(name)
        self.admin.delete("Secret", self.host, name)
        return changed("secrets", name, self.host, "delete")

    def tenant_brings_its_own_secret(self):
        name, data = self._tenant(), {".dockerconfigjson": encoded('{"auths": {}}')}
        while name not in self.squatted:
            self.admin.delete("Secret", self.host, name)
            try:
                self.scene.keep(self.scene.create("Secret", self.host, name, type=PULL_SECRET, data=data))
                self.squatted.add(name)
            except ApiError as error:
                if error.status != 409:  # Glowplug was quicker.
                    raise
        return changed("secrets", name, self.host, "create")

    def account_is_edited(self):
        name, entry = self._tenant(), {"name": f"theirs-{next(self.serial)}"}
        account = self.scene.amend(
            "ServiceAccount", _ACCOUNT, name, lambda a: {"imagePullSecrets": [*_entries(a), entry]}
        )
        self.scene.keep(account, f"the entry {entry['name']}", lambda account: entry in _entries(account))
        return changed("serviceaccounts", name, _ACCOUNT)

    def calm(self):
        self.aws.life, self.aws.refusals = 12 * HOUR, {}

    def lacking(self):
        secrets = self._secrets()
        for name in [self.scene.home, *(name for name, asks in self.asking.items() if asks)]:
            if name in self.squatted:
                continue
            if name not in secrets or self.expiries[password_in(secrets[name])] < self.scene.clock():
                yield f"{name} has no valid Secret"
            if name != self.scene.home and not self._is_attached(name):
                yield f"the account in {name} lacks the Secret"

    def orphans(self):
        secrets = self._secrets()
        for name in (name for name, asks in self.asking.items() if not asks):
            if name in secrets:
                yield f"the Secret in {name}"
            if self._is_attached(name):
                yield f"the entry on the account in {name}"

    def review(self, writes):
        """A Secret may go only if its namespace has, at some time in the Secret's life, not wanted it."""
        for write in writes:
            if write.method == "DELETE" and write.path.endswith(f"/secrets/{self.host}"):
                namespace = write.path.split("/")[4]
                made, gone = self.made.get(write.uid, 0), self.gone.get(write.uid, math.inf)
                if not any(start < gone and made < end for start, end in self.unwanted[namespace]):
                    self.scene.violate(
                        INVARIANT, f"it was deleted in {namespace}, which wanted it throughout"
                    )

    def remove(self):
        self.stack.close()
        for name in self.asking:
            self.admin.delete("Namespace", name)

    def _follow(self, change, secret):
        if change != "MODIFIED":
            (self.made if change == "ADDED" else self.gone)[uid_of(secret)] = version_of(secret)
        if change != "DELETED" and is_glowplugs(secret):
            if change == "MODIFIED":
                self.scene.count(RENEWED)
            if password_in(secret) not in self.expiries:
                self.scene.violate(INVARIANT, f"the one in {secret['metadata']['namespace']} holds no token")

    def _furnish(self, name, asking):
        self.asking[name] = asking
        self.unwanted[name] += [] if asking else [[0, math.inf]]
        entry = {"name": "theirs"}
        account = self.scene.create("ServiceAccount", _ACCOUNT, name, imagePullSecrets=[entry])
        self.scene.keep(account, "the entry theirs", lambda account: entry in _entries(account))

    def _tenant(self):
        return self.dice.choice(list(self.asking))

    def _secrets(self):
        found = self.admin.list("Secret", fields=f"metadata.name={self.host}")
        return {secret["metadata"]["namespace"]: secret for secret in found if is_glowplugs(secret)}

    def _is_attached(self, namespace):
        return {"name": self.host} in _entries(self.admin.get("ServiceAccount", _ACCOUNT, namespace))


def _entries(account):
    return account.get("imagePullSecrets", [])
