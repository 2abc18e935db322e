"""Catalogs are pushed, added and removed. Whatever a ConfigMap points to is one whole catalog."""

import itertools
import json

from glowplug.events.triggers import Push
from tests.chaos.scene import Part, changed, name_of
from tests.support import catalogs

INVARIANT = "no half catalog is visible"
SWITCHED = "catalog published"

_PACKAGES = "abcde"
_RECORDS = "glowplug.dev/record=catalog"


class Catalogs(Part):
    """`shop` is always in the configuration. `extra` comes and goes, in odd seeds as a Catalog object."""

    capability = "catalogs"
    weight = 2

    def __init__(self, scene):
        super().__init__(scene)
        self.store, self.serial = scene.folder / "store", itertools.count(1)
        self.extra, self.has_extra, self.by_object = f"{scene.name}-extra", False, scene.seed % 2 == 1
        self.current, self.versions = {}, {}  # By catalog, its digest; by digest, its packages' version.
        self.pointed_to = {}  # By ConfigMap: its keys, as the watch last saw them.

    def config(self):
        entries = ["shop"] if self.by_object else self._wanted()
        images = [{"name": name, "ref": self._ref(name)} for name in entries]
        store = f"file://{self.store}"
        return {"catalogs": {"store": store, "objects": self.by_object, "images": images, "retain": "30s"}}

    def arrange(self):
        self.push("shop")
        self.push(self.extra)
        self.scene.watch(
            f"/api/v1/namespaces/{self.scene.home}/configmaps", self._follow, labelSelector=_RECORDS
        )

    def changes(self):
        return [self.catalog_is_pushed, self.catalog_is_pushed, self.catalog_comes_or_goes]

    def catalog_is_pushed(self):
        return self.push(self.dice.choice(self._wanted()))

    def catalog_comes_or_goes(self):
        self.has_extra = not self.has_extra
        if not self.by_object:
            return []
        if self.has_extra:
            body = catalogs.catalog(self.extra, self._ref(self.extra))
            made = self.scene.create("Catalog", self.extra, api=body["apiVersion"], spec=body["spec"])
            self.scene.keep(made, "its spec", lambda catalog: catalog["spec"] == made["spec"])
        else:
            self.admin.delete("Catalog", self.extra)
        return changed("catalogs", "", self.extra, "create" if self.has_extra else "delete", catalogs.GROUP)

    def check(self):
        for name, keys in list(self.pointed_to.items()):
            self._check(name, keys)

    def lacking(self):
        for name in self._wanted():
            keys = catalogs.published(self.scene.glowplug, name) or {}
            if (keys.get("phase"), keys.get("digest")) != ("Unpacked", self.current[name]):
                yield f"catalog {name} is not current: {keys.get('message')}"
        if self.by_object and self.has_extra:
            status = self.admin.get("Catalog", self.extra).get("status", {})
            if self.current[self.extra] not in json.dumps(status.get("resolvedSource")):
                yield f"the Catalog's status is behind: {status}"

    def orphans(self):
        served = set()
        for record in self.admin.list(
            "ConfigMap", self.scene.home, labels="glowplug.dev/capability=catalogs"
        ):
            if name_of(record).removeprefix("glowplug-catalog-") not in self._wanted():
                yield f"ConfigMap {name_of(record)}"
            elif '"retired"' in record["data"]["state.json"]:
                yield f"retired content in {name_of(record)}"
            if "contentURL" in record["data"]:
                served.add(catalogs.folder(record["data"]))
        for path in catalogs.folders(self.store):
            # A damaged record forgets its old folders. They stay, since nothing proves that they are ours.
            catalog = path.name.partition(".")[0]
            is_forgotten = f"glowplug-catalog-{catalog}" in self.scene.damaged
            if path not in served and not is_forgotten:
                yield f"the folder {path.name}"

    def remove(self):
        if self.by_object:
            self.admin.delete("Catalog", self.extra)

    def _follow(self, change, record):
        name, keys = name_of(record), record["data"] if change != "DELETED" else {}
        if keys.get("contentURL") not in (None, self.pointed_to.get(name, {}).get("contentURL")):
            self.scene.count(SWITCHED)
        self.pointed_to[name] = keys
        self._check(name, keys)

    def _check(self, name, keys):
        if "contentURL" in keys and (flaw := self._flaw(keys)):
            # A watch lags, and what has been superseded since may be cleared.
            now = self.admin.get("ConfigMap", name, self.scene.home)
            if now and now["data"].get("contentURL") == keys["contentURL"]:
                self.scene.violate(INVARIANT, f"{name}: {flaw}")

    def _flaw(self, keys):
        folder, version = catalogs.folder(keys), self.versions[keys["digest"]]
        try:
            if catalogs.served(keys) != [o for name in _PACKAGES for o in catalogs.package(name, version)]:
                return "all.json is not that of its digest"
            for path, content in catalogs.files(*_PACKAGES, version=version, directory="files").items():
                if (folder / path).read_text() != content:
                    return f"{path} differs"
            json.loads((folder / "about.json").read_text())
        except (OSError, ValueError) as error:
            return str(error)
        return ""

    def push(self, name):
        """The tag moves last, so that no digest is published before its version is known here."""
        registry, repository = self.scene.registry, f"{self.scene.name}/{name}"
        version = f"{next(self.serial)}.0.0"
        digest = self.current[name] = registry.push(
            repository, None, catalogs.files(*_PACKAGES, version=version)
        )
        self.versions[digest] = version
        registry.tag(repository, digest, "latest")
        return [Push(registry.host, repository, "latest", digest, self.scene.clock())]

    def _wanted(self):
        return ["shop", *[self.extra] * self.has_extra]

    def _ref(self, name):
        return f"{self.scene.registry.host}/{self.scene.name}/{name}:latest"
