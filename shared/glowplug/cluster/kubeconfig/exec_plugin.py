"""Runs a kubeconfig's credential plugin, such as `aws eks get-token`."""

import base64
import json
import math
import os
import ssl
import subprocess
import time
from collections.abc import Mapping
from threading import Lock

from glowplug.cluster.kinds import Json
from glowplug.cluster.kubeconfig.files import Cluster, Exec
from glowplug.cluster.kubeconfig.tls import certificate_authority, use_client_certificate
from glowplug.cluster.units import parse_time
from glowplug.errors import GlowplugError

_PLUGIN_EXTENSION = "client.authentication.k8s.io/exec"
_RENEW_EARLY_SECONDS = 10  # So that a token does not expire on its way to the API server.


class PluginFailed(GlowplugError):
    reason = "NoCluster"
    fix = "Try it with kubectl."


class ExecPlugin:
    """The plugin gives a token, a client certificate or both. It runs again when they have expired."""

    def __init__(
        self,
        plugin: Exec,
        cluster: Cluster,
        tls: ssl.SSLContext | None,
        environ: Mapping[str, str],
    ) -> None:
        self._plugin = plugin
        self._cluster = cluster
        self._tls = tls
        self._environ = environ
        self._lock = Lock()
        self._token = ""
        self._renew_at = -math.inf

    def authorization(self) -> str:
        with self._lock:
            if time.time() >= self._renew_at:
                self._renew()
            return f"Bearer {self._token}" if self._token else ""

    def _renew(self) -> None:
        output = self._run()
        try:
            status = json.loads(output)["status"]
            token = status.get("token") or ""
            certificate = status.get("clientCertificateData") or ""
            expires = parse_time(status.get("expirationTimestamp")) or math.inf
            if certificate and self._tls:
                use_client_certificate(self._tls, certificate.encode(), status["clientKeyData"].encode())
        except (ValueError, KeyError, TypeError, AttributeError, ssl.SSLError):
            raise self._failure("printed no valid ExecCredential") from None
        if not token and not certificate:
            raise self._failure("gave neither a token nor a certificate")
        self._token = token
        self._renew_at = expires - _RENEW_EARLY_SECONDS

    def _run(self) -> bytes:
        is_interactive = self._plugin.interactive_mode != "Never" and os.isatty(0)
        environ = {**os.environ, **self._environ}
        for variable in self._plugin.env:
            environ[variable.name] = variable.value
        environ["KUBERNETES_EXEC_INFO"] = json.dumps(self._exec_info(is_interactive), default=str)
        try:
            # Standard error is left alone, because a plugin may print a prompt or a login URL there.
            process = subprocess.run(
                [self._plugin.command, *self._plugin.args],
                env=environ,
                stdin=None if is_interactive else subprocess.DEVNULL,
                stdout=subprocess.PIPE,
            )
        except OSError as error:
            raise self._failure(f"cannot be run: {error.strerror}", self._plugin.install_hint) from None
        if process.returncode:
            raise self._failure(f"exited with {process.returncode}")
        return process.stdout

    def _exec_info(self, is_interactive: bool) -> Json:
        spec: Json = {"interactive": is_interactive}
        if self._plugin.provide_cluster_info:
            spec["cluster"] = _cluster_info(self._cluster)
        return {"apiVersion": self._plugin.api_version, "kind": "ExecCredential", "spec": spec}

    def _failure(self, problem: str, fix: str = "") -> PluginFailed:
        return PluginFailed(f"the kubeconfig's credential plugin {self._plugin.command} {problem}", fix=fix)


def _cluster_info(cluster: Cluster) -> Json:
    fields = {
        "server": cluster.server,
        "tls-server-name": cluster.tls_server_name,
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
        "certificate-authority-data": base64.b64encode(certificate_authority(cluster)).decode(),
        "proxy-url": cluster.proxy_url,
    }
    info: Json = {name: value for name, value in fields.items() if value}
    info["config"] = None
    for extension in cluster.extensions:
        if extension.get("name") == _PLUGIN_EXTENSION:
            info["config"] = extension.get("extension")
    return info
