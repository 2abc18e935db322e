"""The way into a GKE cluster, with the function's own identity."""

from collections.abc import Mapping
from urllib.parse import urlsplit

from glowplug.clouds.access import ClusterAccess, decode_ca, server_url
from glowplug.clouds.google import identity
from glowplug.errors import GlowplugError


def access(environ: Mapping[str, str]) -> ClusterAccess:
    server = server_url(environ["GLOWPLUG_GKE_ENDPOINT"])
    if (urlsplit(server).hostname or "").endswith(".gke.goog"):
        # The DNS endpoint's certificate is publicly signed; the cluster's CA would not verify it.
        return ClusterAccess(server, "", identity.access_token)
    ca_pem = decode_ca(environ.get("GLOWPLUG_CLUSTER_CA", ""))
    if not ca_pem:
        raise GlowplugError(
            f"{server} is not a DNS endpoint (*.gke.goog), so it needs the cluster's CA",
            reason="InvalidEnvironment",
            fix="Set GLOWPLUG_CLUSTER_CA to the cluster's masterAuth.clusterCaCertificate.",
        )
    return ClusterAccess(server, ca_pem, identity.access_token)
