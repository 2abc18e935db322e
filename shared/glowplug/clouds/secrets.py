"""Reads one secret from Google's Secret Manager or AWS Secrets Manager."""

import base64
import re
from collections.abc import Callable
from functools import partial

from glowplug.clouds.aws import sdk
from glowplug.clouds.google import identity
from glowplug.errors import GlowplugError

SECRET_MANAGER_URL = "https://secretmanager{regional}.googleapis.com"

_GOOGLE = re.compile(r"projects/[\w.:-]+/(?:locations/([\w-]+)/)?secrets/[\w-]+(/versions/[\w-]+)?")
_AWS = re.compile(r"arn:[\w-]+:secretsmanager:([\w-]+):\d+:secret:.+")


def reader(name: str) -> Callable[[], str]:
    if match := _AWS.fullmatch(name):
        return partial(_from_aws, name, match[1])
    if match := _GOOGLE.fullmatch(name):
        return partial(_from_google, name if match[2] else f"{name}/versions/latest", match[1])
    # The value is not quoted: it may be the secret itself, put into the wrong variable.
    raise GlowplugError(
        "the secret's name is neither projects/P/secrets/S nor a Secrets Manager ARN",
        reason="InvalidEnvironment",
        fix="Correct GLOWPLUG_WEBHOOK_TOKEN_SECRET.",
    )


def _from_aws(arn: str, region: str) -> str:
    with sdk.errors(f"read the secret {arn}"):
        secret = sdk.client("secretsmanager", region).get_secret_value(SecretId=arn)
    return str(secret.get("SecretString") or secret.get("SecretBinary", b"").decode(errors="replace"))


def _from_google(version: str, location: str | None) -> str:
    service = SECRET_MANAGER_URL.format(regional=f".{location}.rep" if location else "")
    headers = {"Authorization": f"Bearer {identity.access_token()}"}
    secret = identity.get_json(f"{service}/v1/{version}:access", f"read the secret {version}", headers)
    return base64.b64decode(secret["payload"].get("data", "")).decode(errors="replace")
