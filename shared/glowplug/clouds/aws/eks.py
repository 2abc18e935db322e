"""The way into an EKS cluster: the token is a presigned request that tells EKS who we are."""

import base64
import os
import re
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

from glowplug.clouds.access import ClusterAccess, decode_ca, server_url
from glowplug.clouds.aws import sdk
from glowplug.clouds.expiring import Expiring

# EKS accepts a token for 15 minutes, but never past the expiry of the role's keys that signed it, and the
# SDK renews those with ten minutes left. Signing is local, so a short life costs nothing.
_TOKEN_SECONDS = 300.0
_QUERY = "Action=GetCallerIdentity&Version=2011-06-15"
_USUAL_REGION = re.compile(r"(?!cn-)[a-z]{2}-(gov-)?[a-z]+-\d+")  # Those whose STS is under amazonaws.com.


def access(environ: Mapping[str, str]) -> ClusterAccess:
    name, region = environ["GLOWPLUG_EKS_CLUSTER"], environ.get("AWS_REGION")
    if name.startswith("arn:") and name.count(":") == 5:
        name, region = name.rpartition("/")[2], name.split(":")[3]
    endpoint, ca = environ.get("GLOWPLUG_EKS_ENDPOINT"), environ.get("GLOWPLUG_CLUSTER_CA")
    if not endpoint or not ca:
        with sdk.errors(f"describe the EKS cluster {name}"):
            cluster = sdk.client("eks", region).describe_cluster(name=name)["cluster"]
        endpoint, ca = endpoint or cluster["endpoint"], ca or cluster["certificateAuthority"]["data"]
    token = Expiring(lambda: (_token(name, region), _TOKEN_SECONDS))
    return ClusterAccess(server_url(endpoint), decode_ca(ca), token.get)


def _token(cluster: str, region: str | None) -> str:
    on_lambda = "AWS_LAMBDA_FUNCTION_NAME" in os.environ and "AWS_SESSION_TOKEN" in os.environ
    if on_lambda and region and _USUAL_REGION.fullmatch(region):
        url = _signed_with_lambdas_keys(cluster, region)
    else:
        url = _signed_by_client(cluster, region)
    return "k8s-aws-v1." + base64.urlsafe_b64encode(url.encode()).decode().rstrip("=")


def _signed_with_lambdas_keys(cluster: str, region: str) -> str:
    """Making a client would take a fifth of a cold start, and Lambda has put the keys in the environment."""
    from botocore.auth import SigV4QueryAuth
    from botocore.awsrequest import AWSRequest

    keys: Any = SimpleNamespace(
        access_key=os.environ["AWS_ACCESS_KEY_ID"],
        secret_key=os.environ["AWS_SECRET_ACCESS_KEY"],
        token=os.environ["AWS_SESSION_TOKEN"],
    )
    request = AWSRequest("GET", f"https://sts.{region}.amazonaws.com/?{_QUERY}", {"x-k8s-aws-id": cluster})
    SigV4QueryAuth(keys, "sts", region, expires=60).add_auth(request)
    return str(request.url)


def _signed_by_client(cluster: str, region: str | None) -> str:
    sts = sdk.client("sts", region)
    request: dict[str, Any] = {
        "method": "GET",
        "url": f"{sts.meta.endpoint_url}/?{_QUERY}",
        "headers": {"x-k8s-aws-id": cluster},
        "body": {},
        "context": {},
    }
    with sdk.errors("sign a token for EKS"):
        # The client's public presigner cannot add a header for one call only.
        url = sts._request_signer.generate_presigned_url(request, "GetCallerIdentity", expires_in=60)
    return str(url)
