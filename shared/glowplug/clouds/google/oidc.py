"""Checks the ID tokens that Pub/Sub, Eventarc and Cloud Scheduler present."""

from google.auth import exceptions, jwt

from glowplug.clouds.expiring import Expiring
from glowplug.clouds.google import identity

CERTIFICATES_URL = "https://www.googleapis.com/oauth2/v1/certs"

_ISSUERS = ("https://accounts.google.com", "accounts.google.com")
_CLOCK_SKEW_SECONDS = 30

# Google lets its keys be cached for hours, so no token, however odd its key id, makes us fetch them again.
_certificates = Expiring(lambda: (identity.get_json(CERTIFICATES_URL, "read Google's signing keys"), 3600.0))


def verified_email(token: str, audiences: list[str]) -> str:
    """The account that Google issued the token to, for one of the audiences; empty if it did not."""
    certificates = _certificates.get()
    try:
        claims = jwt.decode(
            token, certificates, audience=audiences, clock_skew_in_seconds=_CLOCK_SKEW_SECONDS
        )
    except (exceptions.GoogleAuthError, ValueError, TypeError, RecursionError):
        return ""
    if claims.get("iss") not in _ISSUERS or claims.get("email_verified") is not True:
        return ""
    return str(claims.get("email", "")).lower()
