"""This process's Google identity.

On Google Cloud the tokens come straight from the metadata server, which spares importing google-auth.
That library serves the other cases: a credentials file, or `gcloud auth application-default login`.
"""

import json
import os
import time
from datetime import UTC
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import urllib3

from glowplug.clouds.expiring import Expiring
from glowplug.errors import GlowplugError, Unavailable
from glowplug.parallel import WIDTH

# Without the second scope, GKE's RBAC sees a number in place of the account's address.
SCOPES = ("https://www.googleapis.com/auth/cloud-platform", "https://www.googleapis.com/auth/userinfo.email")

_ID_TOKEN_SECONDS = 240.0  # The metadata server may hand out a cached token with five minutes left.
_TIMEOUT = urllib3.Timeout(connect=2, read=5)
_RETRY = urllib3.Retry(2, redirect=False, backoff_factor=0.1, respect_retry_after_header=False)
_IDENTITY_FIX = "Run with a Google service account, or set GOOGLE_APPLICATION_CREDENTIALS."


def access_token() -> str:
    return _token("").get()


def id_token(audience: str) -> str:
    return _token(audience).get()


def forget() -> None:
    """Drops every token and connection, so that the next call reads the environment again."""
    _token.cache_clear()
    _pool.cache_clear()


def get_json(url: str, doing: str, headers: dict[str, str] | None = None) -> Any:
    """Reads from one of Google's APIs. `doing` completes "could not …"."""
    try:
        return json.loads(_get(pool_for(url), url, doing, headers or {}))
    except ValueError:
        raise Unavailable(f"could not {doing}: the answer is not JSON") from None


def pool_for(url: str) -> urllib3.PoolManager:
    return _pool(_proxy_for(url))


@cache
def _token(audience: str) -> Expiring[str]:
    def fetch() -> tuple[str, float]:
        return _from_file(audience) if _has_credentials_file() else _from_metadata(audience)

    return Expiring(fetch)


def _has_credentials_file() -> bool:
    if os.environ.get("GOOGLE_APPLICATION_CREDENTIALS"):
        return True
    gcloud = os.environ.get("CLOUDSDK_CONFIG") or os.path.expanduser("~/.config/gcloud")  # noqa: PTH111
    return "GCE_METADATA_HOST" not in os.environ and os.access(
        Path(gcloud, "application_default_credentials.json"), os.R_OK
    )


def _from_metadata(audience: str) -> tuple[str, float]:
    if audience:
        return _metadata("identity", audience=audience, format="full").decode(), _ID_TOKEN_SECONDS
    try:
        answer = json.loads(_metadata("token", scopes=",".join(SCOPES)))
        return answer["access_token"], float(answer["expires_in"])
    except (ValueError, KeyError, TypeError):
        raise Unavailable("could not get a Google token: the metadata server's answer has none") from None


def _metadata(path: str, **query: str) -> bytes:
    host = os.environ.get("GCE_METADATA_HOST")
    if not host and os.environ.get("NO_GCE_CHECK", "").lower() == "true":
        raise GlowplugError("there are no Google credentials", reason="NoIdentity", fix=_IDENTITY_FIX)
    account = (
        f"http://{host or 'metadata.google.internal'}/computeMetadata/v1/instance/service-accounts/default"
    )
    headers = {"Metadata-Flavor": "Google"}
    return _get(_pool(""), f"{account}/{path}?{urlencode(query)}", "get a Google token", headers)


def _from_file(audience: str) -> tuple[str, float]:
    import google.auth
    from google.auth import exceptions
    from google.auth.transport.requests import Request
    from google.oauth2.id_token import fetch_id_token_credentials

    session = Request()

    def request(*args: Any, **kwargs: Any) -> Any:
        return session(*args, **{**kwargs, "timeout": 5})

    try:
        if audience:
            credentials = fetch_id_token_credentials(audience, request)
        else:
            credentials, _ = google.auth.default(SCOPES, request)
        credentials.refresh(request)
    except exceptions.GoogleAuthError as error:
        message = f"could not get a Google token: {type(error).__name__}"
        if error.retryable or isinstance(error, exceptions.TransportError):
            raise Unavailable(message) from None
        raise GlowplugError(message, reason="NoIdentity", fix=_IDENTITY_FIX) from None
    return credentials.token, credentials.expiry.replace(tzinfo=UTC).timestamp() - time.time()


def _get(pool: urllib3.PoolManager, url: str, doing: str, headers: dict[str, str]) -> bytes:
    try:
        answer = pool.request("GET", url, headers=headers, timeout=_TIMEOUT, retries=_RETRY, redirect=False)
    except urllib3.exceptions.HTTPError:
        raise Unavailable(f"could not {doing}: {urllib3.util.parse_url(url).host} does not answer") from None
    if answer.status == 200:
        return answer.data
    message = f"could not {doing}: Google answered {answer.status}"
    if answer.status == 429 or answer.status >= 500:
        raise Unavailable(message)
    raise GlowplugError(
        message, reason="GoogleRefused", fix="Check the resource's name and the service account's roles."
    )


def _proxy_for(url: str) -> str:
    from urllib.request import getproxies, proxy_bypass

    parts = urllib3.util.parse_url(url)
    return "" if proxy_bypass(parts.netloc or "") else getproxies().get(parts.scheme or "", "")


@cache
def _pool(proxy: str) -> urllib3.PoolManager:
    if not proxy:
        return urllib3.PoolManager(maxsize=WIDTH)
    login = urllib3.make_headers(proxy_basic_auth=urllib3.util.parse_url(proxy).auth)
    return urllib3.ProxyManager(proxy, maxsize=WIDTH, proxy_headers=login)
