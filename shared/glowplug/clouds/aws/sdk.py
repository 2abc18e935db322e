"""Clients for AWS. boto3 is slow to import, so it is imported when the first client is made."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import Any

from glowplug.deadline import Deadline
from glowplug.errors import GlowplugError, Unavailable
from glowplug.sensitive import Sensitive

_CONNECT_SECONDS = 2
_READ_SECONDS = 10
_ATTEMPTS = 3

# Clients are thread-safe, but the session that makes them is not.
_session_lock = threading.RLock()


class Credentials(Sensitive, frozen=True):
    access_key_id: str
    secret_access_key: str
    session_token: str = ""


def client(
    service: str,
    region: str | None = None,
    credentials: Credentials | None = None,
    *,
    endpoint: str | None = None,
    read_seconds: float = _READ_SECONDS,
) -> Any:
    """A shared boto3 client. Without `credentials` it acts as the function's own role."""
    region = region or default_region()
    with _session_lock, errors(f"reach AWS {service}"):
        return _client(service, region, credentials, endpoint, read_seconds)


def read_seconds_within(deadline: Deadline) -> int:
    """A read timeout with which all attempts at a call fit before the deadline.

    It is in whole seconds, because each different timeout needs a client of its own.
    """
    seconds = min(_READ_SECONDS, deadline.remaining / _ATTEMPTS)
    return max(1, int(seconds))


def default_region() -> str | None:
    return os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")


def forget() -> None:
    """Drops every client, so that the next one reads the environment again."""
    with _session_lock:
        _client.cache_clear()
        _session.cache_clear()


@contextmanager
def errors(doing: str) -> Iterator[None]:
    """Turns the SDK's exceptions into ours. `doing` completes the message "could not …"."""
    try:
        from botocore import exceptions
    except ModuleNotFoundError:
        raise GlowplugError(
            f"could not {doing}: boto3 is absent",
            reason="NoAwsSdk",
            fix="Set `aws_sdk = true` on the module terraform/gcp.",
        ) from None

    try:
        yield
    except exceptions.ClientError as error:
        raise _error_from_response(doing, error.response) from None
    except (exceptions.ConnectionError, exceptions.HTTPClientError) as error:
        raise Unavailable(f"could not {doing}: {type(error).__name__}") from None
    except exceptions.BotoCoreError as error:
        raise GlowplugError(
            f"could not {doing}: {type(error).__name__}",
            reason="AwsNotConfigured",
            fix="Give the process an AWS identity and set AWS_REGION.",
        ) from None
    except Exception as error:
        from botocore.parsers import ResponseParserError  # Importing this earlier would slow a cold start.

        if isinstance(error, ResponseParserError):
            raise Unavailable(f"could not {doing}: the answer cannot be read") from None
        raise


def _error_from_response(doing: str, response: Any) -> GlowplugError:
    # AWS's own message can quote the request with its credentials, so only the code is kept.
    code = response.get("Error", {}).get("Code", "Unknown")
    status = response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
    message = f"could not {doing}: AWS answered {code}"

    is_throttled = status == 429 or "Throttl" in code or "LimitExceeded" in code
    if is_throttled or status >= 500:
        return Unavailable(message)
    return GlowplugError(
        message,
        reason="AwsRefused",
        fix="Check the resource's name and the caller's IAM policy.",
    )


@cache
def _session() -> Any:
    import boto3

    return boto3.Session()


@lru_cache(maxsize=64)
def _client(
    service: str,
    region: str | None,
    credentials: Credentials | None,
    endpoint: str | None,
    read_seconds: float,
) -> Any:
    from botocore.config import Config

    config = Config(
        connect_timeout=_CONNECT_SECONDS,
        read_timeout=read_seconds,
        retries={"mode": "standard", "total_max_attempts": _ATTEMPTS},
    )
    keys = {}
    if credentials:
        keys = {
            "aws_access_key_id": credentials.access_key_id,
            "aws_secret_access_key": credentials.secret_access_key,
            "aws_session_token": credentials.session_token or None,
        }
    return _session().client(service, region_name=region, endpoint_url=endpoint, config=config, **keys)
