"""The `pullSecrets` key of config.yaml."""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, field_validator, model_validator

from glowplug.capabilities.pullsecrets.registry_rule import AccountName, RegistryRule
from glowplug.capabilities.pullsecrets.token_provider import all_providers, find_provider
from glowplug.cluster.kinds import Json
from glowplug.config.model import Name, ObjectName, Settings, error_at, unique, with_values


def _parse_rule(given: Any) -> RegistryRule:
    """Reads an entry of `registries` with the keys of the provider that its host belongs to."""
    if not isinstance(given, dict):
        return RegistryRule.model_validate(given)
    if given.get("host") is None:
        raise error_at([], "this needs the key 'host'")

    host = RegistryRule(host=given["host"]).host
    provider = find_provider(host)
    if provider is None:
        supported = ", or ".join(known.host_description for known in all_providers())
        raise error_at(["host"], f"{host!r} is not {supported}")
    return provider.rule_type.model_validate(given)


class _SchemaWithEveryKey:
    """Makes the JSON Schema of an entry allow the keys of all providers."""

    def __get_pydantic_json_schema__(self, *_: object) -> Json:
        schema = RegistryRule.model_json_schema()
        for provider in all_providers():
            schema["properties"] |= provider.rule_type.model_json_schema()["properties"]
        return schema


ProviderRule = Annotated[RegistryRule, BeforeValidator(_parse_rule), _SchemaWithEveryKey()]


class PullSecretSettings(Settings):
    registries: tuple[ProviderRule, ...] | None = Field(
        None,
        description="The registries to serve. With this list, RBAC names just their Secrets.",
    )
    any_label: bool | None = Field(
        None,
        description="Serve unlisted hosts too, from stored keys. The default if there is no list.",
    )
    credentials_namespace: Name | None = Field(
        None,
        description="Where the Secrets with AWS keys are. By default, Glowplug's namespace.",
    )
    credentials_prefix: ObjectName = Field(
        "eatr-aws-credentials",
        description="A host's keys are in the Secret <prefix>-<host>.",
    )
    adopt: bool = Field(
        False,
        description="Take over a pull Secret of the same name that another tool made.",
    )
    service_accounts: tuple[AccountName, ...] = Field(
        (),
        description='In each served namespace, add the Secret to these ServiceAccounts; "*" for all.',
    )

    @model_validator(mode="before")
    @classmethod
    def _registries_has_a_value(cls, given: Any) -> Any:
        return with_values(given, "registries")

    @field_validator("registries")
    @classmethod
    def _one_rule_for_each_host(cls, rules: Sequence[RegistryRule]) -> Sequence[RegistryRule]:
        return unique(rules, "host")

    @cached_property
    def listed(self) -> dict[str, RegistryRule]:
        """The entries of `registries`, by host."""
        return {rule.host: rule for rule in self.registries or ()}

    @property
    def serves_any_label(self) -> bool:
        if self.any_label is None:
            return self.registries is None
        return self.any_label

    def serves_unlisted(self, host: str) -> bool:
        """Whether a namespace's label is enough to get a Secret for this host, though it is not listed."""
        if not self.serves_any_label or host in self.listed or not host.islower():
            return False
        provider = find_provider(host)
        return provider is not None and provider.serves_unlisted_hosts

    @property
    def all_accounts(self) -> set[str]:
        """The names of the ServiceAccounts that any pull Secret may be added to."""
        names: set[str] = set()
        for host in self.listed:
            names.update(self.accounts_for(host))
        if self.serves_any_label:
            names.update(self.service_accounts)
        return names

    def accounts_for(self, host: str) -> tuple[str, ...]:
        rule = self.listed.get(host)
        if rule and rule.service_accounts is not None:
            return rule.service_accounts
        return self.service_accounts

    def stored_keys_name(self, host: str) -> str:
        return f"{self.credentials_prefix}-{host}"
