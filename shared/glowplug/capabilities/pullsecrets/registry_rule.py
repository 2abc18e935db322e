"""The keys that every entry of `pullSecrets.registries` has. A TokenProvider may add keys of its own."""

from functools import cached_property
from typing import Annotated, Any

from pydantic import Field, ValidatorFunctionWrapHandler, WrapValidator, model_validator

from glowplug.config.model import Host, LabelSelector, Name, ObjectName, Settings, with_values

EVERY_ACCOUNT = "*"


def _name_or_every_account(value: Any, validate_name: ValidatorFunctionWrapHandler) -> Any:
    if value == EVERY_ACCOUNT:
        return value
    return validate_name(value)


AccountName = Annotated[ObjectName, WrapValidator(_name_or_every_account)]


class RegistryRule(Settings):
    host: Host = Field(description="The host that pods pull from. The Secret gets this name.")
    namespaces: tuple[Name, ...] | None = Field(
        None,
        description="Serve only these namespaces.",
    )
    namespace_selector: LabelSelector | None = Field(
        None,
        description="Serve only the namespaces that match, and those in `namespaces`.",
    )
    require_label: bool = Field(
        False,
        description="Serve those only if they carry the host's label too.",
    )
    service_accounts: tuple[AccountName, ...] | None = Field(
        None,
        description="Replaces the shared `serviceAccounts` for this registry.",
    )

    @model_validator(mode="before")
    @classmethod
    def _limits_have_values(cls, given: Any) -> Any:
        return with_values(given, "namespaces", "namespaceSelector")

    @property
    def needs_stored_keys(self) -> bool:
        """Whether the provider logs in with keys from a Secret, and not with the function's identity."""
        return False

    @cached_property
    def named_namespaces(self) -> frozenset[str]:
        return frozenset(self.namespaces or ())
