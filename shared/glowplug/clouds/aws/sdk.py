"""Clients for AWS. The SDK is imported by the first one, so other paths never pay for it."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any

from glowplug.errors import GlowplugError, Unavailable

_CONNECT_SECONDS = 2
_READ_SECONDS = 10
_ATTEMPTS = 3

_lock = threading.RLock()  # Clients are thread-safe; the session that makes them is not.


@dataclass(frozen=True)
class Credentials:
    access_key_id: str
    secret_access_key: str = field(repr=False)
    session_token: str = field(default="", repr=False)


def client(
    service: str,
    region: str | None = None,
    credentials: Credentials | None = None,
    *,
    endpoint: str | None = None,
    read_seconds: float = _READ_SECONDS,
) -> Any:
    """A shared boto3 client. Without `credentials` it acts as the function's own role."""
    with _lock, errors(f"reach AWS {service}"):
        return _client(service, region or default_region(), credentials, endpoint, read_seconds)


def default_region() -> str | None:
    return os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")


def forget() -> None:
    """Drops every client, so that the next one reads the environment again."""
    with _lock:
        _client.cache_clear()
        _session.cache_clear()


@contextmanager
def errors(doing: str) -> Iterator[None]:
    """Turns the SDK's exceptions into ours. `doing` completes "could not …"."""
    try:
        from botocore import exceptions
    except ModuleNotFoundError:
        fix = "Set `aws_sdk = true` on the module terraform/gcp."
        raise GlowplugError(f"could not {doing}: boto3 is absent", reason="NoAwsSdk", fix=fix) from None

    try:
        yield
    except exceptions.ClientError as error:
        # AWS's own message can quote the request, credentials included, so only its code is kept.
        code = error.response.get("Error", {}).get("Code", "Unknown")
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
        message = f"could not {doing}: AWS answered {code}"
        if status >= 500 or status == 429 or "Throttl" in code or "LimitExceeded" in code:
            raise Unavailable(message) from None
        raise GlowplugError(
            message, reason="AwsRefused", fix="Check the resource's name and the caller's IAM policy."
        ) from None
    except (exceptions.ConnectionError, exceptions.HTTPClientError) as error:
        raise Unavailable(f"could not {doing}: {type(error).__name__}") from None
    except exceptions.BotoCoreError as error:
        raise GlowplugError(
            f"could not {doing}: {type(error).__name__}",
            reason="AwsNotConfigured",
            fix="Give the process an AWS identity and set AWS_REGION.",
        ) from None


@cache
def _session() -> Any:
    import boto3

    return boto3.Session()


@lru_cache(maxsize=64)
def _client(
    service: str, region: str | None, keys: Credentials | None, endpoint: str | None, read_seconds: float
) -> Any:
    from botocore.config import Config

    return _session().client(
        service,
        region_name=region,
        endpoint_url=endpoint,
        aws_access_key_id=keys and keys.access_key_id,
        aws_secret_access_key=keys and keys.secret_access_key,
        aws_session_token=(keys and keys.session_token) or None,
        config=Config(
            connect_timeout=_CONNECT_SECONDS,
            read_timeout=read_seconds,
            retries={"mode": "standard", "total_max_attempts": _ATTEMPTS},
        ),
    )
