"""Decides who may call over HTTP. Nothing here parses a body: a signature is checked over its raw bytes."""

import base64
import hashlib
import hmac
from collections.abc import Callable, Mapping
from urllib.parse import unquote, unquote_plus

from glowplug.clouds.expiring import Expiring
from glowplug.errors import GlowplugError
from glowplug.events.http_request import HttpRequest
from glowplug.events.sender import all_senders

# A value is renewed after three quarters of its lifetime, so a stored token is read every five minutes.
_STORED_TOKEN_SECONDS = 400.0


class Authenticator:
    def __init__(self, environ: Mapping[str, str]) -> None:
        self._tokens = _split_list(environ.get("GLOWPLUG_WEBHOOK_TOKEN", ""))
        secret_name = environ.get("GLOWPLUG_WEBHOOK_TOKEN_SECRET", "").strip()
        self._read_stored_tokens = _stored_token_reader(secret_name)
        self._audiences = _split_list(environ.get("GLOWPLUG_OIDC_AUDIENCE", ""))
        self._emails = _split_list(environ.get("GLOWPLUG_OIDC_EMAILS", "").lower())

        mode = environ.get("GLOWPLUG_AUTH", "").strip()
        if mode not in ("", "platform"):
            raise _misconfigured("GLOWPLUG_AUTH is either `platform` or unset")
        if bool(self._audiences) != bool(self._emails):
            # Anyone can have Google sign a token for any audience, and a token can be replayed at another.
            raise _misconfigured("GLOWPLUG_OIDC_AUDIENCE and GLOWPLUG_OIDC_EMAILS only work together")

        # A check that is configured is never skipped, whatever the mode.
        has_checks = bool(self._tokens or secret_name or self._audiences)
        self._allows_all = not has_checks and mode == "platform"
        self.refuses_all = not has_checks and mode != "platform"

    def allows(self, request: HttpRequest) -> bool:
        """Raises GlowplugError if that cannot be decided now, as when the token's store does not answer."""
        if self._allows_all or self._has_google_id_token(request):
            return True
        tokens = self._tokens + self._read_stored_tokens()
        if _any_equal(_presented_tokens(request), tokens):
            return True
        return _has_valid_signature(request, tokens)

    def _has_google_id_token(self, request: HttpRequest) -> bool:
        scheme, _, token = request.header("authorization").partition(" ")
        is_jwt = scheme.lower() == "bearer" and token.count(".") == 2
        if not self._audiences or not is_jwt:
            return False

        from glowplug.clouds.google import oidc

        return oidc.verified_email(token.strip(), self._audiences) in self._emails


def _presented_tokens(request: HttpRequest) -> list[str]:
    """The values of all the places where a sender may have put the token."""
    authorization = request.header("authorization").strip()
    presented = [authorization]  # Harbor sends exactly what its user entered, which may lack a scheme.

    scheme, _, credentials = authorization.partition(" ")
    if scheme.lower() == "bearer":
        presented.append(credentials.strip())
    elif scheme.lower() == "basic":
        presented.append(_basic_password(credentials))

    for sender in all_senders():
        if sender.token_header:
            presented.append(request.header(sender.token_header))

    # People paste a token into a URL without encoding it, so a "+" may be a plus or a space.
    encoded = _query_token(request.query)
    presented.append(unquote(encoded))
    presented.append(unquote_plus(encoded))
    return presented


def _basic_password(credentials: str) -> str:
    try:
        pair = base64.b64decode(credentials).decode()
    except ValueError:
        return ""
    return pair.partition(":")[2]


def _query_token(query: str) -> str:
    for parameter in query.split("&"):
        name, _, value = parameter.partition("=")
        if name == "token":
            return value
    return ""


def _has_valid_signature(request: HttpRequest, tokens: list[str]) -> bool:
    for sender in all_senders():
        signature = sender.signature
        if signature is None or not request.header(signature.header):
            continue
        presented = request.header(signature.header).strip().lower()
        presented = presented.removeprefix(f"{signature.algorithm}=")
        expected = []
        for token in tokens:
            mac = hmac.new(_encode(token), request.body(), signature.algorithm)
            expected.append(mac.hexdigest())
        if _any_equal([presented], expected):
            return True
    return False


def _any_equal(presented: list[str], valid: list[str]) -> bool:
    """Takes the same time whatever matches. Comparing hashes hides the lengths too."""
    valid_hashes = [_hash(value) for value in valid]
    found = False
    for value in presented:
        presented_hash = _hash(value)
        for valid_hash in valid_hashes:
            found |= hmac.compare_digest(presented_hash, valid_hash)
    return found


def _hash(text: str) -> bytes:
    return hashlib.sha256(_encode(text)).digest()


def _encode(text: str) -> bytes:
    return text.encode(errors="backslashreplace")


def _stored_token_reader(secret_name: str) -> Callable[[], list[str]]:
    if not secret_name:
        return list

    from glowplug.clouds import secrets

    read_secret = secrets.reader(secret_name)
    cache = Expiring(lambda: (_split_list(read_secret()), _STORED_TOKEN_SECONDS))
    return cache.get


def _split_list(text: str) -> list[str]:
    items = [item.strip() for item in text.split(",")]
    return [item for item in items if item]


def _misconfigured(message: str) -> GlowplugError:
    return GlowplugError(
        message,
        reason="InvalidEnvironment",
        fix="Correct the environment; see docs/hosts.md.",
    )
