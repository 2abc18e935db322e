"""Kinds of API object. A capability declares the custom ones that only it uses."""

from typing import Any
from urllib.parse import quote

from msgspec import Struct

Json = dict[str, Any]


class Kind(Struct, frozen=True, order=True):
    group: str
    version: str
    name: str
    plural: str
    namespaced: bool = True

    @property
    def api_version(self) -> str:
        if not self.group:
            return self.version
        return f"{self.group}/{self.version}"

    @property
    def group_path(self) -> str:
        """The URL path of the API group and version."""
        if not self.group:
            return f"/api/{self.version}"
        return f"/apis/{self.api_version}"

    def path(self, namespace: str = "", name: str = "", subresource: str = "") -> str:
        """The URL path of one object or, without a name, of the collection."""
        segments = [self.plural, name, subresource]
        if namespace and self.namespaced:
            segments = ["namespaces", namespace, *segments]
        path = self.group_path
        for segment in segments:
            if segment:
                path += "/" + quote(segment, safe="")
        return path


class ObjectRef(Struct, frozen=True):
    kind: Kind
    namespace: str
    name: str
    uid: str = ""

    @staticmethod
    def to(kind: Kind, body: Json) -> "ObjectRef":
        metadata = body["metadata"]
        return ObjectRef(
            kind=kind,
            namespace=metadata.get("namespace", ""),
            name=metadata["name"],
            uid=metadata.get("uid", ""),
        )

    def path(self, subresource: str = "") -> str:
        return self.kind.path(self.namespace, self.name, subresource)

    def __str__(self) -> str:
        if not self.namespace:
            return f"{self.kind.name} {self.name}"
        return f"{self.kind.name} {self.namespace}/{self.name}"


CONFIG_MAP = Kind("", "v1", "ConfigMap", "configmaps")
EVENT = Kind("", "v1", "Event", "events")
LIMIT_RANGE = Kind("", "v1", "LimitRange", "limitranges")
NAMESPACE = Kind("", "v1", "Namespace", "namespaces", namespaced=False)
NODE = Kind("", "v1", "Node", "nodes", namespaced=False)
POD = Kind("", "v1", "Pod", "pods")
SECRET = Kind("", "v1", "Secret", "secrets")
SERVICE_ACCOUNT = Kind("", "v1", "ServiceAccount", "serviceaccounts")
DEPLOYMENT = Kind("apps", "v1", "Deployment", "deployments")
REPLICA_SET = Kind("apps", "v1", "ReplicaSet", "replicasets")
STATEFUL_SET = Kind("apps", "v1", "StatefulSet", "statefulsets")
DAEMON_SET = Kind("apps", "v1", "DaemonSet", "daemonsets")
CRON_JOB = Kind("batch", "v1", "CronJob", "cronjobs")
JOB = Kind("batch", "v1", "Job", "jobs")
RUNTIME_CLASS = Kind("node.k8s.io", "v1", "RuntimeClass", "runtimeclasses", namespaced=False)

_RBAC = "rbac.authorization.k8s.io"
ROLE = Kind(_RBAC, "v1", "Role", "roles")
ROLE_BINDING = Kind(_RBAC, "v1", "RoleBinding", "rolebindings")
CLUSTER_ROLE = Kind(_RBAC, "v1", "ClusterRole", "clusterroles", namespaced=False)
CLUSTER_ROLE_BINDING = Kind(_RBAC, "v1", "ClusterRoleBinding", "clusterrolebindings", namespaced=False)
