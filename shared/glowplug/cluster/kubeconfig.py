"""Connects to the cluster that a kubeconfig names."""

import os
import ssl
from collections.abc import Mapping
from pathlib import Path
from threading import Lock
from typing import Any

from glowplug import net
from glowplug.cluster.endpoint import Endpoint, NoCluster


def endpoint(environ: Mapping[str, str]) -> Endpoint:
    # Function bundles do not have this library.
    from kubernetes.client import Configuration
    from kubernetes.config import load_kube_config

    paths = environ["KUBECONFIG"]
    files = [Path(path).expanduser() for path in paths.split(os.pathsep)]
    if not any(file.is_file() for file in files):
        raise NoCluster(f"there is no kubeconfig at {paths}")

    context = environ.get("GLOWPLUG_CONTEXT") or None
    loaded = Configuration()
    try:
        load_kube_config(paths, context, loaded, persist_config=False)
        tls = _tls(loaded)
    except Exception as error:  # The loader lets through whatever a malformed file causes.
        # A YAML parser's message quotes the file, which holds credentials.
        is_yaml_error = hasattr(error, "problem_mark")
        cause = "it is not valid YAML" if is_yaml_error else error
        raise NoCluster(
            f"cannot use the kubeconfig {paths}: {cause}",
            fix="Try it with kubectl.",
        ) from None

    renewal_lock = Lock()

    def authorization() -> str:
        with renewal_lock:
            # This runs the credential plugin again when its token has expired.
            bearer = loaded.auth_settings().get("BearerToken", {})
        return str(bearer.get("value") or "")

    return Endpoint(
        server=loaded.host,
        tls=tls,
        authorization=authorization,
        server_name=loaded.tls_server_name or "",
        proxy=_proxy(loaded, environ),
    )


def _tls(loaded: Any) -> ssl.SSLContext | None:
    if not loaded.host.startswith("https"):
        return None
    tls = net.tls_context(ca_file=loaded.ssl_ca_cert)
    if not loaded.verify_ssl:
        tls.check_hostname = False
        tls.verify_mode = ssl.CERT_NONE
    if loaded.cert_file:
        tls.load_cert_chain(loaded.cert_file, loaded.key_file)
    return tls


def _proxy(loaded: Any, environ: Mapping[str, str]) -> str:
    # The loader also copies a proxy from the environment, without regard to NO_PROXY.
    is_from_the_file = loaded.proxy and loaded.proxy not in environ.values()
    if is_from_the_file:
        return str(loaded.proxy)
    return net.proxy_for(loaded.host, environ)
