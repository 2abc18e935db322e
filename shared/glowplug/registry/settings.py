"""How to reach a registry that needs more than the defaults."""

from msgspec import Struct


class RegistrySettings(Struct, frozen=True):
    host: str
    plain_http: bool = False
    ca: str = ""
    """PEM certificates to trust for this registry, besides the public ones."""
    identity: bool | None = None
    """Whether to log in as the function itself. With None, only if it runs on the registry's cloud."""
