"""Someone damages Glowplug's records, strips their labels, or dates a lease in the future."""

import contextlib
import json

from glowplug.cluster.kinds import CONFIG_MAP, ObjectRef
from glowplug.manager.records import LEASE, LeaseState
from glowplug.manager.records import name_of as record_name
from glowplug.reconcile.records import RECORD
from tests.chaos.scene import Part, name_of
from tests.sandbox.admin import ApiError

FAULTS = ("record_is_damaged", "record_loses_its_label", "lease_is_dated_in_the_future")

_OOPS = "{oops"


class Records(Part):
    weight = 2

    def __init__(self, scene):
        super().__init__(scene)
        # The ids of VM images cannot be found out again, so they are stored twice. One copy must survive.
        self.spared = self.dice.choice(["glowplug-vm-images", "glowplug-vm-images-backup"])

    def config(self):
        return {}

    def changes(self):
        return [self.record_is_damaged] * 3 + [self.record_loses_its_label, self.lease_is_dated_in_the_future]

    def record_is_damaged(self):
        if names := self.names():
            self.damage(self.dice.choice(names))
        return []

    def record_loses_its_label(self):
        if names := self.names():
            self._patch(self.dice.choice(names), {"metadata": {"labels": {RECORD: None}}})
        return []

    def lease_is_dated_in_the_future(self):
        target = ObjectRef(CONFIG_MAP, self.scene.home, record_name(LEASE, "warm"))
        lease = LEASE.encode(target, LeaseState("stranger", self.scene.clock() + 30 * 86400))
        self.admin.delete("ConfigMap", target.name, self.scene.home)
        with contextlib.suppress(ApiError):  # An invocation was quicker.
            self.admin.create(lease)
        return []

    def names(self, labels=RECORD):
        names = set(map(name_of, self.admin.list("ConfigMap", self.scene.home, labels=labels)))
        return sorted(names - {self.spared})

    def damage(self, name):
        self.scene.note(f"damaged {name}")
        self.scene.damaged.add(name)
        self._patch(name, {"data": {"state.json": _OOPS}, "binaryData": None})

    def lacking(self):
        for record in self.admin.list("ConfigMap", self.scene.home, labels=RECORD):
            if _OOPS in json.dumps(record.get("data")):
                yield f"{name_of(record)} is still damaged"

    def orphans(self):
        return ()

    def _patch(self, name, patch):
        with contextlib.suppress(ApiError):  # It has just been deleted.
            self.admin.patch("ConfigMap", name, patch, self.scene.home)
