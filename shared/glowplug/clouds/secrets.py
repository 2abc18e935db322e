"""Reads one secret from Google's Secret Manager or AWS Secrets Manager."""

import base64
import re
from collections.abc import Callable
from functools import partial

from glowplug.clouds.aws import sdk
from glowplug.clouds.google import api, identity
from glowplug.errors import GlowplugError

SECRET_MANAGER_URL = "https://secretmanager{regional}.googleapis.com"

_AWS_ARN = re.compile(r"arn:[\w-]+:secretsmanager:(?P<region>[\w-]+):\d+:secret:.+")
_GOOGLE_NAME = re.compile(
    r"projects/[\w.:-]+/"
    r"(?:locations/(?P<location>[\w-]+)/)?"
    r"secrets/[\w-]+"
    r"(?P<version>/versions/[\w-]+)?"
)


def reader(name: str) -> Callable[[], str]:
    """Checks the secret's name, and returns a function that reads its current value."""
    arn = _AWS_ARN.fullmatch(name)
    if arn:
        return partial(_read_from_aws, name, arn["region"])

    google_name = _GOOGLE_NAME.fullmatch(name)
    if google_name:
        version = name if google_name["version"] else f"{name}/versions/latest"
        return partial(_read_from_google, version, google_name["location"])

    # The message leaves out the name, which may be the secret itself, put into the wrong variable.
    raise GlowplugError(
        "the secret's name is neither projects/P/secrets/S nor a Secrets Manager ARN",
        reason="InvalidEnvironment",
        fix="Correct GLOWPLUG_WEBHOOK_TOKEN_SECRET.",
    )


def _read_from_aws(arn: str, region: str) -> str:
    with sdk.errors(f"read the secret {arn}"):
        client = sdk.client("secretsmanager", region)
        secret = client.get_secret_value(SecretId=arn)
    text: str = secret.get("SecretString", "")
    binary: bytes = secret.get("SecretBinary", b"")
    return text or binary.decode(errors="replace")


def _read_from_google(version: str, location: str | None) -> str:
    regional = f".{location}.rep" if location else ""
    service = SECRET_MANAGER_URL.format(regional=regional)
    secret = api.get_json(
        f"{service}/v1/{version}:access",
        doing=f"read the secret {version}",
        headers={"Authorization": f"Bearer {identity.access_token()}"},
    )
    encoded = secret["payload"].get("data", "")
    return base64.b64decode(encoded).decode(errors="replace")
