"""Finds the cluster from the environment: GKE, EKS, a kubeconfig, or the pod's service account."""

import os
import ssl
from collections.abc import Mapping
from pathlib import Path
from threading import Lock
from typing import Any
from urllib.parse import urlsplit

from glowplug.cluster.endpoint import Endpoint
from glowplug.errors import GlowplugError

_SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")


class NoCluster(GlowplugError):
    reason = "NoCluster"
    fix = "Set KUBECONFIG, GLOWPLUG_GKE_ENDPOINT or GLOWPLUG_EKS_CLUSTER."


def find_endpoint(environ: Mapping[str, str]) -> Endpoint:
    if environ.get("GLOWPLUG_GKE_ENDPOINT") or environ.get("GLOWPLUG_EKS_CLUSTER"):
        return _from_cloud(environ)
    if environ.get("KUBECONFIG"):
        return _from_kubeconfig(environ, environ.get("GLOWPLUG_CONTEXT", ""))
    if environ.get("KUBERNETES_SERVICE_HOST"):
        return _in_cluster(environ)
    raise NoCluster("nothing says which cluster to use")


def _from_cloud(environ: Mapping[str, str]) -> Endpoint:
    if environ.get("GLOWPLUG_GKE_ENDPOINT"):
        from glowplug.clouds.google.gke import access
    else:
        from glowplug.clouds.aws.eks import access
    found = access(environ)
    tls = ssl.create_default_context(cadata=found.ca_pem or None)
    return Endpoint(
        found.server, _relaxed(tls), lambda: f"Bearer {found.token()}", proxy=_proxy(environ, found.server)
    )


def _in_cluster(environ: Mapping[str, str]) -> Endpoint:
    host, port = environ["KUBERNETES_SERVICE_HOST"], environ.get("KUBERNETES_SERVICE_PORT", "443")
    token = _SERVICE_ACCOUNT / "token"  # The kubelet rewrites it, so it is read each time.
    if not token.exists():
        raise NoCluster("this pod has no service account token")
    tls = ssl.create_default_context(cafile=_SERVICE_ACCOUNT / "ca.crt")
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    return Endpoint(server, _relaxed(tls), lambda: f"Bearer {token.read_text().strip()}")


def _from_kubeconfig(environ: Mapping[str, str], context: str) -> Endpoint:
    from kubernetes.client import Configuration
    from kubernetes.config import load_kube_config

    paths = environ["KUBECONFIG"]
    if not any(Path(path).expanduser().is_file() for path in paths.split(os.pathsep)):
        raise NoCluster(f"there is no kubeconfig at {paths}")
    loaded = Configuration()
    try:
        load_kube_config(paths, context or None, loaded, persist_config=False)
        tls = _kubeconfig_tls(loaded) if loaded.host.startswith("https") else None
    except Exception as error:  # The loader lets through whatever a malformed file causes.
        # A parser's message quotes the file, which holds credentials.
        cause = "it is not valid YAML" if hasattr(error, "problem_mark") else error
        raise NoCluster(f"cannot use the kubeconfig {paths}: {cause}", fix="Try it with kubectl.") from None
    renewing = Lock()

    def authorization() -> str:
        with renewing:  # This runs the credential plugin again when its token has expired.
            return str(loaded.auth_settings().get("BearerToken", {}).get("value") or "")

    proxy = loaded.proxy if loaded.proxy not in environ.values() else None
    return Endpoint(
        loaded.host, tls, authorization, loaded.tls_server_name or "", proxy or _proxy(environ, loaded.host)
    )


def _kubeconfig_tls(loaded: Any) -> ssl.SSLContext:
    tls = ssl.create_default_context(cafile=loaded.ssl_ca_cert)
    if not loaded.verify_ssl:
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    if loaded.cert_file:
        tls.load_cert_chain(loaded.cert_file, loaded.key_file)
    return _relaxed(tls)


def _relaxed(tls: ssl.SSLContext) -> ssl.SSLContext:
    """Python 3.13 demands extensions that older clusters' CAs lack, and that kubectl does not ask for."""
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return tls


def _proxy(environ: Mapping[str, str], server: str) -> str:
    proxy = environ.get("HTTPS_PROXY") or environ.get("https_proxy")
    host = urlsplit(server).hostname or ""
    if not proxy or host in ("localhost", "127.0.0.1", "::1"):
        return ""
    from requests.utils import should_bypass_proxies  # Unlike the standard library, it knows CIDR ranges.

    exceptions = environ.get("NO_PROXY") or environ.get("no_proxy") or ""
    return "" if should_bypass_proxies(server, exceptions) else proxy
