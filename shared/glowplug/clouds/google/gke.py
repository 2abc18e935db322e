"""Access to a GKE cluster with the function's own identity."""

from collections.abc import Mapping
from urllib.parse import urlsplit

from glowplug.clouds.access import ClusterAccess, decode_ca, server_url
from glowplug.clouds.google import identity
from glowplug.errors import GlowplugError


def access(environ: Mapping[str, str]) -> ClusterAccess:
    server = server_url(environ["GLOWPLUG_GKE_ENDPOINT"])
    hostname = urlsplit(server).hostname or ""
    if hostname.endswith(".gke.goog"):
        # The DNS endpoint has a publicly signed certificate, which the cluster's CA would not verify.
        return ClusterAccess(server, ca_pem="", token=identity.access_token)

    ca_pem = decode_ca(environ.get("GLOWPLUG_CLUSTER_CA", ""))
    if not ca_pem:
        raise GlowplugError(
            f"{server} is not a DNS endpoint (*.gke.goog), so it needs the cluster's CA",
            reason="InvalidEnvironment",
            fix="Set GLOWPLUG_CLUSTER_CA to the cluster's masterAuth.clusterCaCertificate.",
        )
    return ClusterAccess(server, ca_pem, token=identity.access_token)
