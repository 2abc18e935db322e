"""What a kind of registry login must implement, and how the implementations are found.

To add one, put a module into providers/ that subclasses TokenProvider and names the subclass `PROVIDER`.
Every such module is imported at start-up, so import a cloud's SDK inside `token`.
"""

import pkgutil
from abc import abstractmethod
from collections.abc import Mapping
from functools import cache
from importlib import import_module
from typing import ClassVar, Generic, TypeVar

from msgspec import Struct

from glowplug.capabilities.pullsecrets import providers
from glowplug.capabilities.pullsecrets.registry_rule import RegistryRule
from glowplug.cluster.kinds import ObjectRef
from glowplug.reconcile.ownership import fingerprint
from glowplug.sensitive import Sensitive

Rule = TypeVar("Rule", bound=RegistryRule)


class Token(Sensitive, frozen=True):
    """A short-lived login to a registry."""

    username: str
    password: str

    expires: float
    """In seconds since the epoch."""


class StoredKeys(Sensitive, frozen=True):
    """The Secret in which an administrator keeps the long-lived keys for one host."""

    target: ObjectRef

    data: Mapping[str, str] | None
    """The Secret's `data`, still in base64. It is None if the Secret does not exist."""


class TokenProvider(Struct, Generic[Rule], frozen=True):
    """Gets tokens for one entry of `pullSecrets.registries`.

    A token always comes from its issuer. It is never copied from a pull Secret that Glowplug wrote, because
    the owner of that namespace can put anything there.
    """

    rule: Rule

    stored_keys: StoredKeys | None = None
    """Given only if the rule says that it needs stored keys."""

    rule_type: ClassVar[type[RegistryRule]] = RegistryRule
    """A subclass adds the provider's own keys to the configuration and to its schema."""

    host_description: ClassVar[str]
    """Completes the error "'example.com' is not ..."."""

    host_fragments: ClassVar[tuple[str, ...]] = ()
    """Every host contains one of these, so that audit filters can pass changes to its Secrets.

    Without them, a pull Secret that someone deletes comes back at the next tick, and not at once.
    """

    serves_unlisted_hosts: ClassVar[bool] = False
    """Whether `anyLabel` applies. Anyone may add a label, so this is only safe with stored keys."""

    issuer: ClassVar[str] = "the registry"
    """Who issues the tokens, as messages name it."""

    unavailable_reason: ClassVar[str] = "TokenUnavailable"
    """The reason that status shows when the issuer does not answer."""

    @staticmethod
    @abstractmethod
    def matches(host: str) -> bool:
        """Whether this provider can log in to the host."""

    @abstractmethod
    def token(self, host: str) -> Token:
        """Gets a new token. Raises Unavailable if the cause may pass, and otherwise GlowplugError."""

    @property
    def principal(self) -> str:
        """Describes who logs in. When it changes, the pull Secrets are renewed at once."""
        shared_keys = set(RegistryRule.model_fields)
        return self.rule.model_dump_json(exclude=shared_keys, exclude_defaults=True)

    @property
    def principal_hash(self) -> str:
        return fingerprint(self.principal)


AnyProvider = TokenProvider[RegistryRule]


@cache
def all_providers() -> tuple[type[AnyProvider], ...]:
    found = []
    for module_info in pkgutil.iter_modules(providers.__path__):
        module = import_module(f"{providers.__name__}.{module_info.name}")
        found.append(module.PROVIDER)
    return tuple(found)


def find_provider(host: str) -> type[AnyProvider] | None:
    for provider in all_providers():
        if provider.matches(host):
            return provider
    return None


def is_registry_host(name: str) -> bool:
    """Whether a label's key or a Secret's name is a host that some provider can log in to."""
    # The pull Secret is named after the host, and a Secret's name must be in lower case.
    return name.islower() and find_provider(name) is not None
