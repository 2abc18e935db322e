"""Amazon ECR: its host names, and the tokens that log in to them."""

import base64
import re

from msgspec import Struct

from glowplug.clouds.aws import sdk
from glowplug.errors import Unavailable
from glowplug.sensitive import Sensitive

# The pattern for the region is strict, because `….dkr.ecr.s3.amazonaws.com` is a bucket that anybody can own.
_PRIVATE_HOST = re.compile(
    r"(?P<account>[0-9]{12})\.dkr[.-]ecr(?P<fips>-fips)?\."
    r"(?P<region>[a-z]{2,4}(?:-[a-z]+)+-[0-9]+)\."
    r"(?:amazonaws\.(?:com|com\.cn|eu)|on\.aws|on\.amazonwebservices\.com\.cn"
    r"|c2s\.ic\.gov|sc2s\.sgov\.gov|cloud\.adc-e\.uk|csp\.hci\.ic\.gov)"
)
_PUBLIC_HOSTS = ("public.ecr.aws", "ecr-public.aws.com")
_PUBLIC_REGION = "us-east-1"


class EcrHost(Struct, frozen=True):
    host: str
    region: str
    account: str = ""
    fips: bool = False

    @staticmethod
    def parse(host: str) -> "EcrHost | None":
        """Returns None if the host is not one of ECR's."""
        host = host.lower()
        if host in _PUBLIC_HOSTS:
            return EcrHost(host, _PUBLIC_REGION)
        match = _PRIVATE_HOST.fullmatch(host)
        if not match:
            return None
        return EcrHost(
            host=host,
            region=match["region"],
            account=match["account"],
            fips=bool(match["fips"]),
        )

    @property
    def public(self) -> bool:
        return not self.account


class EcrToken(Sensitive, frozen=True):
    username: str
    password: str

    expires: float
    """The expiry that ECR states, in seconds since the epoch."""


def authorization(host: EcrHost, credentials: sdk.Credentials | None = None) -> EcrToken:
    """A new token. It is valid for every registry in the host's region that the caller may read."""
    doing = f"get an ECR token in {host.region}"
    service = "ecr-public" if host.public else "ecr"
    with sdk.errors(doing):
        client = sdk.client(service, host.region, credentials)
        response = client.get_authorization_token()
    try:
        data = response["authorizationData"]
        if not host.public:
            data = data[0]  # Only the private API wraps its one token in a list.
        login = base64.b64decode(data["authorizationToken"]).decode()
        username, password = login.split(":", 1)
        return EcrToken(username, password, data["expiresAt"].timestamp())
    except (LookupError, ValueError):
        raise Unavailable(f"could not {doing}: the answer has none") from None
