"""Checks the ID tokens that Pub/Sub, Eventarc and Cloud Scheduler present."""

from google.auth import exceptions, jwt

from glowplug.clouds.expiring import Expiring
from glowplug.clouds.google import api

CERTIFICATES_URL = "https://www.googleapis.com/oauth2/v1/certs"

_ISSUERS = ("https://accounts.google.com", "accounts.google.com")
_CLOCK_SKEW_SECONDS = 30
# Google allows its keys to be cached for hours. So a token with an unknown key id is simply refused, and a
# stranger cannot make us fetch the keys again and again.
_CERTIFICATES_SECONDS = 3600.0


def _fetch_certificates() -> tuple[dict[str, str], float]:
    certificates = api.get_json(CERTIFICATES_URL, "read Google's signing keys")
    return certificates, _CERTIFICATES_SECONDS


_certificates = Expiring(_fetch_certificates)


def verified_email(token: str, audiences: list[str]) -> str:
    """The account that Google issued the token to, or "" if it is not valid for one of the audiences."""
    certificates = _certificates.get()
    try:
        claims = jwt.decode(
            token,
            certificates,
            audience=audiences,
            clock_skew_in_seconds=_CLOCK_SKEW_SECONDS,
        )
    except (exceptions.GoogleAuthError, ValueError, TypeError, RecursionError):
        return ""
    if claims.get("iss") not in _ISSUERS:
        return ""
    if claims.get("email_verified") is not True:
        return ""
    return str(claims.get("email", "")).lower()
