"""`glowplug serve --watch` as a Deployment, for clusters outside both clouds."""

from dataclasses import dataclass

from glowplug import __version__
from glowplug.admin.install import ACCOUNT
from glowplug.cluster.kinds import Json
from glowplug.errors import GlowplugError
from glowplug.manager.capabilities import WARM
from glowplug.manager.configuration import parse
from glowplug.reconcile.ownership import INSTANCE, MANAGED_BY

NAME = "glowplug"
ENVIRONMENT_SECRET = "glowplug-environment"  # The user's own, for the webhook's token and other secrets.

_PORT = 8080
_CA_FOLDER, _CA_KEY = "/etc/glowplug/ca", "ca-bundle.crt"
# Python, boto3, google-auth and gRPC each read their own.
_CA_VARIABLES = ("SSL_CERT_FILE", "AWS_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH")


@dataclass(frozen=True)
class ServeDeployment:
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
        """They go with what `install.manifests` gives, whose ServiceAccount the pod runs as."""
        own = {"app.kubernetes.io/name": NAME}
        labels = {**own, MANAGED_BY: "glowplug", INSTANCE: namespace}
        metadata = {"name": NAME, "namespace": namespace, "labels": labels}
        pod = self._pod(namespace)
        if gate := getattr(parse(text).settings.get(WARM), "gate", None):
            # It is what opens the gate, so it must not wait behind it.
            pod["tolerations"] = [{"key": gate.taint, "operator": "Exists"}]
        template = {"metadata": {"labels": own}, "spec": pod}
        # Two may overlap in a rollout, as any two invocations may.
        deployment = {"replicas": 1, "selector": {"matchLabels": own}, "template": template}
        service = {"selector": own, "ports": [{"name": "http", "port": 80, "targetPort": "http"}]}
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
        return {
            "serviceAccountName": ACCOUNT,
            "automountServiceAccountToken": True,
            "enableServiceLinks": False,  # The Service's would be variables that start with GLOWPLUG_.
            "nodeSelector": {"kubernetes.io/os": "linux"},
            # The image names the user, since OpenShift refuses a pod that does.
            "securityContext": {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}},
            "containers": [{**self._container(namespace), "volumeMounts": mounts}],
            "volumes": volumes,
            **({"imagePullSecrets": [{"name": self.image_pull_secret}]} if self.image_pull_secret else {}),
        }

    def _container(self, namespace: str) -> Json:
        health = {"httpGet": {"path": "/healthz", "port": "http"}, "timeoutSeconds": 5}
        environment = {
            "GLOWPLUG_NAMESPACE": namespace,
            "HTTPS_PROXY": self.https_proxy,
            "NO_PROXY": self.no_proxy,
            **dict.fromkeys(_CA_VARIABLES, self.ca_config_map and f"{_CA_FOLDER}/{_CA_KEY}"),
        }
        return {
            "name": NAME,
            "image": self.image,
            "args": ["serve", "--watch"],
            "ports": [{"name": "http", "containerPort": _PORT}],
            "env": [{"name": name, "value": value} for name, value in environment.items() if value],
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
