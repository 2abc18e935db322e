"""`glowplug serve --watch` as a Deployment, for clusters outside both clouds."""

from msgspec import Struct

from glowplug import __version__
from glowplug.admin.install import ACCOUNT
from glowplug.capabilities.warm.settings import WarmSettings
from glowplug.cluster.kinds import Json
from glowplug.errors import GlowplugError
from glowplug.manager.capabilities import WARM
from glowplug.manager.configuration import parse
from glowplug.reconcile.ownership import INSTANCE, MANAGED_BY

NAME = "glowplug"
ENVIRONMENT_SECRET = "glowplug-environment"  # The user's own, for the webhook's token and other secrets.

_PORT = 8080
_METRICS_PORT = 9090  # It is not in the Service, which may be open to the internet for webhooks.
_CA_FOLDER = "/etc/glowplug/ca"
_CA_KEY = "ca-bundle.crt"
# Python, boto3, google-auth and gRPC each read their own.
_CA_VARIABLES = ("SSL_CERT_FILE", "AWS_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH")


class ServeDeployment(Struct, frozen=True):
    image: str = f"glowplug:{__version__}"
    image_pull_secret: str = ""
    https_proxy: str = ""
    no_proxy: str = ""
    ca_config_map: str = ""

    def __post_init__(self) -> None:
        if "@" in self.https_proxy:
            fix = f"Put HTTPS_PROXY into the Secret {ENVIRONMENT_SECRET} instead."
            raise GlowplugError("a Deployment would show the proxy's password", reason="BadProxy", fix=fix)
        if self.https_proxy and not self.https_proxy.startswith(("http://", "https://")):
            fix = "Write it as http://HOST:PORT."
            raise GlowplugError(f"the proxy {self.https_proxy!r} is not a URL", reason="BadProxy", fix=fix)

    def manifests(self, text: str, namespace: str) -> list[Json]:
        """The pod runs as the ServiceAccount that `install.manifests` gives."""
        pod_labels = {"app.kubernetes.io/name": NAME}
        labels = {**pod_labels, MANAGED_BY: "glowplug", INSTANCE: namespace}
        metadata = {"name": NAME, "namespace": namespace, "labels": labels}
        pod = self._pod(namespace)
        warm_settings = parse(text).settings.get(WARM)
        if isinstance(warm_settings, WarmSettings) and warm_settings.gate:
            # This pod is what opens the gate, so it must not wait behind it.
            pod["tolerations"] = [{"key": warm_settings.gate.taint, "operator": "Exists"}]

        deployment = {
            # Two pods may overlap in a rollout, as any two invocations may.
            "replicas": 1,
            "selector": {"matchLabels": pod_labels},
            "template": {"metadata": {"labels": pod_labels}, "spec": pod},
        }
        service = {
            "selector": pod_labels,
            "ports": [{"name": "http", "port": 80, "targetPort": "http"}],
        }
        return [
            {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": deployment},
            {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": service},
        ]

    def _pod(self, namespace: str) -> Json:
        volumes: list[Json] = [{"name": "tmp", "emptyDir": {"sizeLimit": "2Gi"}}]
        mounts: list[Json] = [{"name": "tmp", "mountPath": "/tmp"}]
        if self.ca_config_map:
            source = {"name": self.ca_config_map, "items": [{"key": _CA_KEY, "path": _CA_KEY}]}
            volumes.append({"name": "ca", "configMap": source})
            mounts.append({"name": "ca", "mountPath": _CA_FOLDER, "readOnly": True})

        pod = {
            "serviceAccountName": ACCOUNT,
            "automountServiceAccountToken": True,
            # Our own Service would otherwise add variables that start with GLOWPLUG_.
            "enableServiceLinks": False,
            "nodeSelector": {"kubernetes.io/os": "linux"},
            # The image names the user, since OpenShift refuses a pod that does.
            "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
            "containers": [{**self._container(namespace), "volumeMounts": mounts}],
            "volumes": volumes,
        }
        if self.image_pull_secret:
            pod["imagePullSecrets"] = [{"name": self.image_pull_secret}]
        return pod

    def _environment(self, namespace: str) -> list[Json]:
        variables = {"GLOWPLUG_NAMESPACE": namespace}
        if self.https_proxy:
            variables["HTTPS_PROXY"] = self.https_proxy
        if self.no_proxy:
            variables["NO_PROXY"] = self.no_proxy
        if self.ca_config_map:
            for name in _CA_VARIABLES:
                variables[name] = f"{_CA_FOLDER}/{_CA_KEY}"
        return [{"name": name, "value": value} for name, value in variables.items()]

    def _container(self, namespace: str) -> Json:
        health = {"httpGet": {"path": "/healthz", "port": "http"}, "timeoutSeconds": 5}
        return {
            "name": NAME,
            "image": self.image,
            "args": ["serve", "--watch", f"--metrics-port={_METRICS_PORT}"],
            "ports": [
                {"name": "http", "containerPort": _PORT},
                {"name": "metrics", "containerPort": _METRICS_PORT},
            ],
            "env": self._environment(namespace),
            "envFrom": [{"secretRef": {"name": ENVIRONMENT_SECRET, "optional": True}}],
            "readinessProbe": {**health, "periodSeconds": 5},
            "livenessProbe": {**health, "periodSeconds": 20, "initialDelaySeconds": 30},
            "resources": {"requests": {"cpu": "50m", "memory": "128Mi"}, "limits": {"memory": "512Mi"}},
            "securityContext": {
                "allowPrivilegeEscalation": False,
                "readOnlyRootFilesystem": True,
                "capabilities": {"drop": ["ALL"]},
            },
        }
