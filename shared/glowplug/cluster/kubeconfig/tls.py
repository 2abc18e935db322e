"""The certificates of a kubeconfig. Each is given either as a file or, in base64, as data."""

import base64
import ssl
import tempfile
from pathlib import Path

from glowplug import net
from glowplug.cluster.kubeconfig.files import Cluster, User


def tls_context(cluster: Cluster, user: User) -> ssl.SSLContext:
    context = net.tls_context(ca_pem=certificate_authority(cluster).decode("ascii", errors="ignore"))
    if cluster.insecure_skip_tls_verify:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    certificate = _content(user.client_certificate_data, user.client_certificate)
    if certificate:
        key = _content(user.client_key_data, user.client_key)
        use_client_certificate(context, certificate, key)
    return context


def certificate_authority(cluster: Cluster) -> bytes:
    return _content(cluster.certificate_authority_data, cluster.certificate_authority)


def use_client_certificate(context: ssl.SSLContext, certificate: bytes, key: bytes) -> None:
    # Python loads a key only from a file. Nobody else can read a temporary directory.
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "client.pem")
        path.write_bytes(certificate + b"\n" + key)
        context.load_cert_chain(path)


def _content(data: str, path: str) -> bytes:
    if data:
        return base64.b64decode(data)
    if path:
        return Path(path).read_bytes()
    return b""
