"""Arranges Eclipse Che and the Operator Lifecycle Manager, whose part the tests play."""

import base64
import contextlib
import functools
import json
import uuid

import yaml

from glowplug.capabilities.che import kinds
from tests.sandbox.admin import ApiError
from tests.support.samples import SHARED, sample
from tests.support.waiting import eventually

OLM = (kinds.OPERATOR_GROUP, kinds.SUBSCRIPTION, kinds.SERVICE_VERSION, kinds.PACKAGE_MANIFEST)
KINDS = (kinds.CHE_CLUSTER, kinds.PULLER, *OLM)
VERSION = "kubernetes-imagepuller-operator.v1.1.0"


@functools.cache
def _real_crd(plural):
    path = SHARED / "samples" / "crds" / f"{plural}.yaml"
    return json.dumps(_load(path), default=str) if path.exists() else None


def _load(path):
    return yaml.load(path.read_text(), getattr(yaml, "CSafeLoader", yaml.SafeLoader))


def crd(kind, spec_fields=None):
    """The real CRD where the samples have it; else one that takes anything, or only `spec_fields`.

    PackageManifest is an aggregated API, and always stood in for.
    """
    if not spec_fields and (real := _real_crd(kind.plural)):
        return json.loads(real)
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    if spec_fields:
        spec = {"type": "object", "properties": {field: {"type": "string"} for field in spec_fields}}
        schema = {"type": "object", "properties": {"spec": spec}}
    version = {"name": kind.version, "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    if kind != kinds.PACKAGE_MANIFEST:
        version["subresources"] = {"status": {}}
    names = {"kind": kind.name, "plural": kind.plural}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.plural}.{kind.group}"},
        "spec": {"group": kind.group, "scope": "Namespaced", "names": names, "versions": [version]},
    }


def real_operator(year):
    """The spec of the che-operator Deployment in a release of 2023 or 2026."""
    release = _load(sample(f"resources/clusterserviceversion-che-{year}.yaml"))
    return release["spec"]["install"]["spec"]["deployments"][0]["spec"]


def devfile(image):
    """An editor's definition, with the parts that name its images."""
    metadata = {"name": "che-code", "attributes": {"publisher": "che-incubator", "version": "latest"}}
    components = [
        {"name": "che-code-injector", "container": {"image": image}},
        {"name": "checode", "volume": {}},
    ]
    return yaml.safe_dump({"schemaVersion": "2.3.0", "metadata": metadata, "components": components})


def serves(admin, kind):
    try:
        admin.request("GET", f"{kind.path()}?limit=1")
    except ApiError as error:
        if error.status != 404:
            raise
        return False
    return True


def install_apis(admin, *wanted, spec_fields=None):
    missing = [kind for kind in wanted if not serves(admin, kind)]
    for kind in missing:
        admin.create(crd(kind, spec_fields))
    for kind in missing:
        eventually(lambda kind=kind: serves(admin, kind))


def remove_apis(admin, *unwanted):
    names = [f"{kind.plural}.{kind.group}" for kind in unwanted]
    for name in names:
        admin.delete("CustomResourceDefinition", name)
    for kind, name in zip(unwanted, names, strict=True):
        eventually(lambda name=name: not admin.get("CustomResourceDefinition", name))
        eventually(lambda kind=kind: not serves(admin, kind))


class Che:
    """A namespace for Che. Objects are addressed by their Kind from glowplug.capabilities.che.kinds."""

    def __init__(self, admin, existing=None):
        self.admin = admin
        self.namespace = existing or f"che-{uuid.uuid4().hex[:6]}"
        self.key = f"{self.namespace}/eclipse-che"
        if not existing:
            admin.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.namespace}})

    def create(self, kind, name, labels=None, finalizers=None, **fields):
        metadata = {"name": name, "labels": labels, "finalizers": finalizers}
        body = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, **fields}
        return self.admin.request("POST", kind.path(self.namespace), body)

    def all(self, kind):
        """By name; empty if the API is missing."""
        found = (
            self.admin.request("GET", kind.path(self.namespace))["items"] if serves(self.admin, kind) else []
        )
        return {body["metadata"]["name"]: body for body in found}

    def patch(self, kind, name, patch, subresource=""):
        path = kind.path(self.namespace, name, subresource)
        return self.admin.request("PATCH", path, patch, "application/merge-patch+json")

    def delete(self, kind, name):
        self.admin.request("DELETE", kind.path(self.namespace, name))

    def add_cluster(self, name="eclipse-che", enable=True, finalizers=None, **spec):
        components = {"imagePuller": {"enable": enable, "spec": spec}}
        return self.create(kinds.CHE_CLUSTER, name, finalizers=finalizers, spec={"components": components})

    def change_cluster(self, name="eclipse-che", enable=True, **spec):
        components = {"imagePuller": {"enable": enable, "spec": spec}}
        return self.patch(kinds.CHE_CLUSTER, name, {"spec": {"components": components}})

    @property
    def cluster(self):
        return self.all(kinds.CHE_CLUSTER).get("eclipse-che")

    @property
    def images(self):
        return self.cluster["spec"]["components"]["imagePuller"]["spec"].get("images", "")

    @property
    def finalizers(self):
        return self.cluster["metadata"].get("finalizers", [])

    @property
    def puller(self):
        return self.all(kinds.PULLER).get("eclipse-che-image-puller")

    def installed(self):
        """The Kinds of which the namespace has an object, of those that installing the puller brings."""
        brought = (kinds.OPERATOR_GROUP, kinds.SUBSCRIPTION, kinds.SERVICE_VERSION, kinds.PULLER)
        return {kind.name for kind in brought if self.all(kind)}

    def set_operator(self, spec=None, replicas=0, deployment="che-operator", **images):
        """A che-operator Deployment with no ready pod: from `spec`, or with a variable for each image."""
        env = [{"name": f"RELATED_IMAGE_{name}", "value": image} for name, image in images.items()]
        pod = {"containers": [{"name": "che-operator", "image": "che-operator", "env": env}]}
        pod["nodeSelector"] = {"example.com/no-node-has": "this"}
        labels = {"app": "che-operator"}
        own = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
        self._apply_operator({**(spec or own), "replicas": replicas}, deployment)

    def set_editor(self, image):
        metadata = {"name": kinds.EDITOR_DEFINITIONS, "namespace": self.namespace}
        data = {"che-code-latest.yaml": devfile(image)}
        self.admin.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data})

    def run_operator(self, image, node):
        """A che-operator Deployment that is ready. `image` needs a `sleep`."""
        container = {"name": "che-operator", "image": image, "command": ["sleep", "600"]}
        pod = {"nodeName": node, "terminationGracePeriodSeconds": 0, "containers": [container]}
        labels = {"app": "che-operator"}
        template = {"metadata": {"labels": labels}, "spec": pod}
        self._apply_operator({"replicas": 1, "selector": {"matchLabels": labels}, "template": template})
        eventually(
            lambda: self.admin.get("Deployment", "che-operator", self.namespace)["status"].get(
                "readyReplicas"
            )
        )

    def set_pull_secret(self, name, host, username, password):
        config = json.dumps({"auths": {host: {"username": username, "password": password}}})
        return self.admin.apply(
            {
                "apiVersion": "v1",
                "kind": "Secret",
                "metadata": {"name": name, "namespace": self.namespace},
                "type": "kubernetes.io/dockerconfigjson",
                "data": {".dockerconfigjson": base64.b64encode(config.encode()).decode()},
            }
        )

    def offer_package(self):
        status = {
            "packageName": kinds.PACKAGE,
            "catalogSource": "community",
            "catalogSourceNamespace": "olm",
            "defaultChannel": "stable",
            "channels": [{"name": "next"}, {"name": "stable", "currentCSV": VERSION}],
        }
        self.create(kinds.PACKAGE_MANIFEST, kinds.PACKAGE, status=status)

    def play_olm(self):
        """Does what OLM does for the Subscription: a ClusterServiceVersion, and the puller's API."""
        spec = {"displayName": "Image Puller", "install": {"strategy": "deployment"}}
        self.create(kinds.SERVICE_VERSION, VERSION, spec=spec)
        status = {"currentCSV": VERSION, "installedCSV": VERSION, "lastUpdated": "2026-01-01T00:00:00Z"}
        self.patch(kinds.SUBSCRIPTION, kinds.PACKAGE, {"status": status}, "status")
        install_apis(self.admin, kinds.PULLER)

    def remove(self):
        """Its custom objects go at once, since every Glowplug with `che` on would see them."""
        for kind in KINDS:
            for name in self.all(kind):
                with contextlib.suppress(ApiError):
                    self.patch(kind, name, {"metadata": {"finalizers": None}})
                    self.delete(kind, name)
        self.admin.delete("Namespace", self.namespace)

    def _apply_operator(self, spec, name="che-operator"):
        # Its image does not exist.
        metadata = {"name": name, "namespace": self.namespace, "annotations": {"glowplug.dev/warm": "false"}}
        self.admin.apply({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec})
