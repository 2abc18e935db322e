"""Who may call over HTTP. Nothing here parses a body; a signature is checked over its raw bytes."""

import base64
import hashlib
import hmac
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from urllib.parse import unquote, unquote_plus

from glowplug.clouds.expiring import Expiring
from glowplug.errors import GlowplugError
from glowplug.events.request import Request

_SECRET_SECONDS = 400.0  # So a stored token is read again every five minutes.


class Authenticator:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self._tokens = _listed(environ.get("GLOWPLUG_WEBHOOK_TOKEN", ""))
        secret = environ.get("GLOWPLUG_WEBHOOK_TOKEN_SECRET", "").strip()
        self._stored_tokens = _stored(secret) if secret else list
        self._audiences = _listed(environ.get("GLOWPLUG_OIDC_AUDIENCE", ""))
        self._emails = _listed(environ.get("GLOWPLUG_OIDC_EMAILS", "").lower())
        mode = environ.get("GLOWPLUG_AUTH", "").strip()
        if mode not in ("", "platform"):
            raise _misconfigured("GLOWPLUG_AUTH is either `platform` or unset")
        if bool(self._audiences) != bool(self._emails):
            # Anyone can have Google sign a token for any audience, and a token can be replayed at another.
            raise _misconfigured("GLOWPLUG_OIDC_AUDIENCE and GLOWPLUG_OIDC_EMAILS only work together")
        checks = bool(self._tokens or secret or self._audiences)
        self._open = mode == "platform" and not checks  # A check that is configured is never skipped.
        self.refuses_all = not checks and not self._open

    def allows(self, request: Request) -> bool:
        """Raises GlowplugError if that cannot be told now, as when the token's store does not answer."""
        if self._open or self._is_from_google(request):
            return True
        tokens = [_bytes(token) for token in (*self._tokens, *self._stored_tokens())]
        if _any_equal([_bytes(token) for token in _presented(request)], tokens):
            return True
        signature = request.headers.get("x-hub-signature-256") or request.headers.get("x-jfrog-event-auth")
        if not signature or not tokens:
            return False
        expected = [hmac.new(token, request.body(), "sha256").hexdigest().encode() for token in tokens]
        return _any_equal([_bytes(signature.strip().lower().removeprefix("sha256="))], expected)

    def _is_from_google(self, request: Request) -> bool:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if not self._audiences or scheme.lower() != "bearer" or token.count(".") != 2:
            return False
        from glowplug.clouds.google import oidc

        return oidc.verified_email(token.strip(), self._audiences) in self._emails


def _presented(request: Request) -> Iterator[str]:
    """Every place where a sender may have put the token."""
    authorization = request.headers.get("authorization", "").strip()
    yield authorization  # Harbor sends what was entered, verbatim.
    scheme, _, value = authorization.partition(" ")
    if scheme.lower() == "bearer":
        yield value.strip()
    elif scheme.lower() == "basic":
        with suppress(ValueError):
            yield base64.b64decode(value).decode().partition(":")[2]
    yield request.headers.get("x-jfrog-event-auth", "")
    pairs = (pair.partition("=") for pair in request.query.split("&"))
    value = next((value for name, _, value in pairs if name == "token"), "")
    yield from (unquote(value), unquote_plus(value))  # People paste a token's "+" into a URL as it is.


def _any_equal(given: list[bytes], valid: list[bytes]) -> bool:
    # Hashing first hides the length too, and every pair is compared, so the time tells nothing.
    digests = [[hashlib.sha256(item).digest() for item in side] for side in (given, valid)]
    return sum(hmac.compare_digest(one, other) for one in digests[0] for other in digests[1]) > 0


def _stored(name: str) -> Callable[[], list[str]]:
    from glowplug.clouds import secrets

    read = secrets.reader(name)
    return Expiring(lambda: (_listed(read()), _SECRET_SECONDS)).get


def _listed(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def _bytes(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def _misconfigured(message: str) -> GlowplugError:
    return GlowplugError(
        message, reason="InvalidEnvironment", fix="Correct the environment; see docs/hosts.md."
    )
