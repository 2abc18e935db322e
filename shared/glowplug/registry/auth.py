"""Reads the challenges of registries, and the answers of their token services."""

import json
import re
from urllib.parse import urlencode

from msgspec import Struct

from glowplug.sensitive import Sensitive

_BEARER = re.compile(r"(?:^|,)\s*bearer\s", re.IGNORECASE)
_BASIC = re.compile(r"(?:^|,)\s*basic\b", re.IGNORECASE)
_PARAMETER = re.compile(r'([\w-]+)\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*))')
_ESCAPED_CHARACTER = re.compile(r"\\(.)")
_SAFE_IN_A_HEADER = re.compile(r"[!-~]+")
_DEFAULT_TOKEN_SECONDS = 60


class Authorization(Sensitive, frozen=True):
    """The value of an Authorization header, and for how many seconds it can be used."""

    header: str
    seconds: float


class Challenge(Struct, frozen=True):
    """How a registry wants callers to log in: at the token service `realm` or, without one, by Basic."""

    realm: str = ""
    service: str = ""
    scope: str = ""

    @staticmethod
    def parse(header: str) -> "Challenge | None":
        """Reads a WWW-Authenticate header. Bearer wins if the header offers both schemes."""
        parameters = _bearer_parameters(header)
        if parameters.get("realm"):
            return Challenge(
                realm=parameters["realm"],
                service=parameters.get("service", ""),
                scope=parameters.get("scope", ""),
            )
        if _BASIC.search(header):
            return Challenge()
        return None

    def token_url(self, repository: str) -> str:
        query: dict[str, str | list[str]] = {}
        if self.service:
            query["service"] = self.service
        query["scope"] = self._scopes(repository)
        separator = "&" if "?" in self.realm else "?"
        return self.realm + separator + urlencode(query, doseq=True)

    def token_form(self, repository: str, username: str, password: str) -> str:
        """The same request in OAuth's form."""
        form = {
            "grant_type": "password",
            "client_id": "glowplug",
            "service": self.service,
            "scope": " ".join(self._scopes(repository)),
            "username": username,
            "password": password,
        }
        return urlencode(form, errors="replace")

    def _scopes(self, repository: str) -> list[str]:
        # A mirror may know the repository by another name, which its challenge then gives.
        return list(dict.fromkeys([f"repository:{repository}:pull", *self.scope.split()]))


def read_token(body: bytes) -> Authorization | None:
    """Reads a token service's answer. Returns None if it holds no usable token."""
    try:
        answer = json.loads(body)
        token = answer.get("token") or answer["access_token"]
        seconds = float(answer.get("expires_in") or _DEFAULT_TOKEN_SECONDS)
        if not _SAFE_IN_A_HEADER.fullmatch(token):
            return None
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return None
    return Authorization(f"Bearer {token}", seconds)


def _bearer_parameters(header: str) -> dict[str, str]:
    scheme = _BEARER.search(header)
    if not scheme:
        return {}
    parameters: dict[str, str] = {}
    for name, quoted_value, bare_value in _PARAMETER.findall(header, scheme.end()):
        value = _ESCAPED_CHARACTER.sub(r"\1", quoted_value) or bare_value
        # A name that comes again belongs to the next scheme in the header.
        parameters.setdefault(name.lower(), value)
    return parameters
