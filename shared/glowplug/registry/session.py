"""Logs in to one repository in the way that its registry demands."""

import time
from collections.abc import Iterator, Sequence
from urllib.parse import urlsplit

from msgspec.structs import replace

from glowplug.errors import GlowplugError
from glowplug.registry.auth import Authorization, Challenge, read_token
from glowplug.registry.connections import Connections
from glowplug.registry.credentials import Login
from glowplug.registry.errors import Denied, Unreachable
from glowplug.registry.http_request import HttpRequest
from glowplug.registry.identity import own_login, uses_identity
from glowplug.registry.reference import ImageRef
from glowplug.registry.response import Response
from glowplug.registry.settings import RegistrySettings
from glowplug.registry.transport import Transport
from glowplug.registry.urls import base_url, resolve_url

_REFUSALS = (401, 403)
_NO_SUCH_METHOD = (404, 405)
_CACHE_SECONDS = 3600.0  # For challenges and Basic logins, which do not say when they expire.
_USED_PART_OF_LIFETIME = 0.9
_MAX_TOKEN_BYTES = 1 << 20


class Session:
    def __init__(
        self,
        connections: Connections,
        transport: Transport,
        settings: RegistrySettings,
        ref: ImageRef,
        logins: Sequence[Login],
    ) -> None:
        self._connections = connections
        self._transport = transport
        self._ca = settings.ca
        self._ref = ref
        self._logins = tuple(logins)
        self._uses_identity = uses_identity(settings, connections.environ)
        self._identity_error: GlowplugError | None = None
        self._base_url = base_url(settings)
        # The logins are part of the key, so a token that one rule's Secret earned never serves another rule.
        self._cache_key = (self._base_url, ref.repository, self._logins, self._uses_identity)

    def request(self, method: str, path: str, accept: str = "*/*", is_layer: bool = False) -> Response:
        """Returns the first response that is not a refusal. Raises Denied if every login is refused."""
        request = HttpRequest(
            method=method,
            url=f"{self._base_url}/v2/{self._ref.repository}/{path}",
            accept=accept,
            ca=self._ca,
            is_layer=is_layer,
        )
        cached_authorization = self._connections.authorizations.get(self._cache_key)
        cached_challenge = self._connections.challenges.get(self._base_url)

        # If we know the registry's challenge from another repository, we need not be refused first.
        answered = None
        if cached_challenge and not cached_authorization:
            answered = cached_challenge
            accepted = self._answer(cached_challenge, request)
            if accepted:
                return accepted

        response = self._send(request, cached_authorization or "")
        if response.status not in _REFUSALS:
            return response

        challenge = self._read_challenge(response)
        if challenge is None and cached_authorization:
            # Some registries refuse an expired token without repeating their challenge.
            challenge = cached_challenge
        if challenge and not self._is_same(challenge, answered):
            accepted = self._answer(challenge, request)
            if accepted:
                return accepted
        raise self._identity_error or self._denied()

    def _send(self, request: HttpRequest, authorization: str) -> Response:
        response = self._transport.send(replace(request, authorization=authorization))
        if response.status == 401 and self._is_from_other_host(response):
            response = self._answer_other_host(response)
        if response.status in _REFUSALS:
            response.discard()
        return response

    def _is_from_other_host(self, response: Response) -> bool:
        return response.host != urlsplit(self._base_url).netloc

    def _answer_other_host(self, refusal: Response) -> Response:
        """The registry has redirected us. Our logins are not for that host, so we ask anonymously."""
        challenge = Challenge.parse(refusal.header("WWW-Authenticate"))
        if challenge is None or not challenge.realm:
            return refusal
        refusal.discard()
        token = self._fetch_token(challenge, None, asked_by=refusal.request.url)
        if token is None:
            return refusal
        return self._transport.send(replace(refusal.request, authorization=token.header))

    def _read_challenge(self, refusal: Response) -> Challenge | None:
        if self._is_from_other_host(refusal):
            return None
        challenge = Challenge.parse(refusal.header("WWW-Authenticate"))
        if challenge:
            for_any_repository = replace(challenge, scope="")
            expires = time.time() + _CACHE_SECONDS
            self._connections.challenges.put(self._base_url, for_any_repository, expires)
        return challenge

    def _is_same(self, challenge: Challenge, other: Challenge | None) -> bool:
        if other is None:
            return False
        repository = self._ref.repository
        return challenge.token_url(repository) == other.token_url(repository)

    def _answer(self, challenge: Challenge, request: HttpRequest) -> Response | None:
        """Sends the request with each login in turn. Returns None if all of them are refused."""
        for login in self._logins_to_try():
            authorization = self._authorize(challenge, login)
            if authorization is None:
                continue
            response = self._send(request, authorization.header)
            if response.status in _REFUSALS:
                continue
            expires = time.time() + _USED_PART_OF_LIFETIME * authorization.seconds
            self._connections.authorizations.put(self._cache_key, authorization.header, expires)
            return response
        return None

    def _logins_to_try(self) -> Iterator[Login | None]:
        """The last one is None, for an anonymous caller."""
        yield from self._logins
        if self._uses_identity:
            try:
                yield own_login(self._ref.registry, self._connections)
            except GlowplugError as error:
                self._identity_error = error  # It matters only if the image is not public.
        yield None

    def _authorize(self, challenge: Challenge, login: Login | None) -> Authorization | None:
        if challenge.realm:
            return self._fetch_token(challenge, login, asked_by=self._base_url)
        if login:
            return Authorization(login.basic, _CACHE_SECONDS)
        return None

    def _fetch_token(self, challenge: Challenge, login: Login | None, asked_by: str) -> Authorization | None:
        token_url = challenge.token_url(self._ref.repository)
        request = HttpRequest(
            method="GET",
            url=resolve_url(asked_by, token_url),
            authorization=login.basic if login else "",
            ca=self._ca,
        )
        response = self._transport.send(request)
        if login and response.status in _NO_SUCH_METHOD:
            # containerd asks with OAuth's POST first, so a token service need not offer the GET.
            response.discard()
            form = challenge.token_form(self._ref.repository, login.username, login.password)
            url = resolve_url(asked_by, challenge.realm)
            response = self._transport.send(HttpRequest("POST", url, ca=self._ca, form=form))
        if response.status != 200:
            response.discard()
            return None
        token = read_token(response.read(_MAX_TOKEN_BYTES))
        if token is None:
            raise Unreachable(f"the token service of {self._ref.host} answers without a token")
        return token

    def _denied(self) -> Denied:
        tried = []
        if self._logins:
            tried.append("the pull Secret's login")
        if self._uses_identity:
            tried.append("the function's identity")
        refused = " and ".join(tried) or "anonymous callers, and no pull Secret has a login for it"
        return Denied(f"{self._ref.name} is private or does not exist: the registry refuses {refused}")
