"""Turns the cluster and user of a kubeconfig into an Endpoint."""

import base64
import ssl
from collections.abc import Callable, Mapping
from pathlib import Path
from threading import Lock
from urllib.parse import quote

from glowplug import net
from glowplug.cluster.endpoint import Endpoint, NoCluster
from glowplug.cluster.kubeconfig.exec_plugin import ExecPlugin
from glowplug.cluster.kubeconfig.files import BadKubeconfig, Cluster, Selection, User, select
from glowplug.cluster.kubeconfig.tls import tls_context

Authorization = Callable[[], str]


def from_kubeconfig(environ: Mapping[str, str]) -> Endpoint:
    paths = environ["KUBECONFIG"]
    try:
        selection = select(paths, environ.get("GLOWPLUG_CONTEXT", ""))
        endpoint = _endpoint(selection, environ)
        # Credentials that cannot be had are an error now, so that we never go on as an anonymous user.
        endpoint.authorization()
    except (BadKubeconfig, OSError, ValueError) as error:
        raise NoCluster(f"cannot use the kubeconfig {paths}: {error}", fix="Try it with kubectl.") from None
    return endpoint


def _endpoint(selection: Selection, environ: Mapping[str, str]) -> Endpoint:
    server = _server_url(selection)
    tls = None
    if server.startswith("https:"):
        tls = tls_context(selection.cluster, selection.user)
    return Endpoint(
        server=server,
        tls=tls,
        authorization=_authorization(selection, tls, environ),
        server_name=selection.cluster.tls_server_name,
        proxy=_proxy_url(selection.cluster) or net.proxy_for(server, environ),
        impersonation=_impersonation_headers(selection.user),
    )


def _server_url(selection: Selection) -> str:
    cluster = selection.cluster
    if not cluster.server:
        raise BadKubeconfig("its cluster has no server")
    if "://" in cluster.server:
        return cluster.server
    has_ca = cluster.certificate_authority or cluster.certificate_authority_data
    if has_ca or cluster.insecure_skip_tls_verify or _has_certificate(selection.user):
        return f"https://{cluster.server}"
    return f"http://{cluster.server}"


def _proxy_url(cluster: Cluster) -> str:
    if cluster.proxy_url and not cluster.proxy_url.startswith(("http://", "https://")):
        raise BadKubeconfig("proxy-url must start with http:// or https://; SOCKS is not supported")
    return cluster.proxy_url


def _has_certificate(user: User) -> bool:
    return bool(user.client_certificate or user.client_certificate_data)


def _authorization(
    selection: Selection,
    tls: ssl.SSLContext | None,
    environ: Mapping[str, str],
) -> Authorization:
    user = selection.user
    if user.token or user.token_file:
        return lambda: f"Bearer {_token(user)}"
    if user.username:
        login = base64.b64encode(f"{user.username}:{user.password}".encode()).decode()
        return lambda: f"Basic {login}"
    if user.exec and not _has_certificate(user):
        return ExecPlugin(user.exec, selection.cluster, tls, environ).authorization
    if user.auth_provider:
        return _from_auth_provider(selection)
    return lambda: ""


def _token(user: User) -> str:
    """The file wins over `token`. It is read each time, because another process may rotate it."""
    if not user.token_file:
        return user.token
    try:
        token = Path(user.token_file).read_text().strip()
    except (OSError, ValueError):
        token = ""
    if not token and not user.token:
        raise NoCluster(f"the kubeconfig's tokenFile {user.token_file} is empty or unreadable")
    return token or user.token


def _from_auth_provider(selection: Selection) -> Authorization:
    """The Python client for Kubernetes can refresh an OIDC token. Function bundles do not have it."""
    from kubernetes.client import Configuration
    from kubernetes.config import load_kube_config_from_dict

    only_this_user = {
        "current-context": "context",
        "contexts": [{"name": "context", "context": {"cluster": "cluster", "user": "user"}}],
        "clusters": [{"name": "cluster", "cluster": {"server": selection.cluster.server}}],
        "users": [{"name": "user", "user": {"auth-provider": selection.user.auth_provider}}],
    }
    loaded = Configuration()
    try:
        load_kube_config_from_dict(only_this_user, client_configuration=loaded, persist_config=False)
    except Exception as error:  # The library lets through whatever a malformed entry causes.
        raise BadKubeconfig(f"its auth-provider fails with {type(error).__name__}") from None
    lock = Lock()

    def authorization() -> str:
        with lock:
            bearer = loaded.auth_settings().get("BearerToken", {})
        if not bearer.get("value"):
            raise NoCluster("the kubeconfig's auth-provider gives no token", fix="Try it with kubectl.")
        return str(bearer["value"])

    return authorization


def _impersonation_headers(user: User) -> list[tuple[str, str]]:
    if not user.as_user:
        if user.as_uid or user.as_groups or user.as_user_extra:
            raise BadKubeconfig("as-uid, as-groups and as-user-extra need `as`")
        return []
    headers = [("Impersonate-User", user.as_user)]
    if user.as_uid:
        headers.append(("Impersonate-Uid", user.as_uid))
    for group in user.as_groups:
        headers.append(("Impersonate-Group", group))
    for key, values in user.as_user_extra.items():
        name = "Impersonate-Extra-" + quote(key, safe="")
        headers += [(name, value) for value in values]
    return headers
