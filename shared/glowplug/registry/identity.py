"""The function's own cloud identity, as a login for that cloud's registries."""

import re
from collections.abc import Mapping

from glowplug.clouds.aws.ecr import EcrHost, authorization
from glowplug.registry.connections import Connections
from glowplug.registry.credentials import Login
from glowplug.registry.settings import RegistrySettings

_GOOGLE = re.compile(r"([a-z]+\.)?gcr\.io|([a-z0-9-]+-)?docker\.pkg\.dev")
_RENEW_EARLY = 900


def uses_identity(settings: RegistrySettings, environ: Mapping[str, str]) -> bool:
    if settings.identity is False or settings.plain_http:
        return False
    if _GOOGLE.fullmatch(settings.host):
        return settings.identity or "K_SERVICE" in environ
    if ecr := EcrHost.parse(settings.host):
        return settings.identity or (not ecr.public and "AWS_LAMBDA_FUNCTION_NAME" in environ)
    return False


def own_login(host: str, connections: Connections) -> Login:
    """The login for a host that `uses_identity` accepts."""
    ecr = EcrHost.parse(host)
    if ecr is None:
        from glowplug.clouds.google import identity

        return Login("oauth2accesstoken", identity.access_token())
    key = (ecr.region, ecr.public)
    login = connections.identities.get(key)
    if login is None:
        token = authorization(ecr)
        login = Login(token.username, token.password)
        connections.identities.put(key, login, token.expires - _RENEW_EARLY)
    return login
