"""Amazon ECR: its host names, and the passwords that open them."""

import base64
import re
from dataclasses import dataclass, field

from glowplug.clouds.aws import sdk
from glowplug.errors import Unavailable

# The region's form is strict because anybody can own `….dkr.ecr.s3.amazonaws.com`: it is a bucket.
_PRIVATE = re.compile(
    r"(?P<account>[0-9]{12})\.dkr[.-]ecr(?P<fips>-fips)?\.(?P<region>[a-z]{2,4}(?:-[a-z]+)+-[0-9]+)\."
    r"(?:amazonaws\.(?:com|com\.cn|eu)|on\.aws|on\.amazonwebservices\.com\.cn"
    r"|c2s\.ic\.gov|sc2s\.sgov\.gov|cloud\.adc-e\.uk|csp\.hci\.ic\.gov)"
)
_PUBLIC = ("public.ecr.aws", "ecr-public.aws.com")
_PUBLIC_REGION = "us-east-1"


@dataclass(frozen=True, slots=True)
class EcrHost:
    host: str
    region: str
    account: str = ""
    fips: bool = False

    @staticmethod
    def parse(host: str) -> "EcrHost | None":
        host = host.lower()
        if host in _PUBLIC:
            return EcrHost(host, _PUBLIC_REGION)
        match = _PRIVATE.fullmatch(host)
        return EcrHost(host, match["region"], match["account"], bool(match["fips"])) if match else None

    @property
    def public(self) -> bool:
        return not self.account


@dataclass(frozen=True, slots=True)
class EcrToken:
    username: str
    password: str = field(repr=False)
    expires: float
    """Epoch seconds, as ECR states them."""


def authorization(host: EcrHost, credentials: sdk.Credentials | None = None) -> EcrToken:
    """A new token. It opens every registry of the host's region that the caller may read."""
    with sdk.errors(f"get an ECR token in {host.region}"):
        client = sdk.client("ecr-public" if host.public else "ecr", host.region, credentials)
        answer = client.get_authorization_token()
    try:
        data = answer["authorizationData"] if host.public else answer["authorizationData"][0]
        username, password = base64.b64decode(data["authorizationToken"]).decode().split(":", 1)
        return EcrToken(username, password, data["expiresAt"].timestamp())
    except (LookupError, ValueError):
        raise Unavailable(f"could not get an ECR token in {host.region}: the answer has none") from None
