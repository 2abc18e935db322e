"""The `pullSecrets` key of config.yaml."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidatorFunctionWrapHandler, WrapValidator, field_validator, model_validator

from glowplug.clouds.aws.ecr import EcrHost
from glowplug.config.model import (
    Host,
    LabelSelector,
    Name,
    ObjectName,
    Settings,
    Text,
    fault_at,
    unique,
    with_values,
)

EVERY_ACCOUNT = "*"

_ROLE = re.compile(r"arn:aws[a-z-]*:iam::[0-9]{12}:role/[!-~]+")


def _name_or_all(value: Any, as_name: ValidatorFunctionWrapHandler) -> Any:
    return value if value == EVERY_ACCOUNT else as_name(value)


AccountName = Annotated[ObjectName, WrapValidator(_name_or_all)]


class RegistryRule(Settings):
    host: Host = Field(description="The ECR host that pods pull from. The Secret gets this name.")
    identity: Literal["aws", "google"] | None = Field(
        None, description="Use the function's own identity on this cloud, and no stored keys."
    )
    role_arn: Text = Field("", description="An IAM role to assume before asking ECR.")
    external_id: Text = Field("", description="The external ID that the role's trust policy demands.")
    audience: Text = Field("sts.amazonaws.com", description="The audience of the Google identity token.")
    namespaces: tuple[Name, ...] | None = Field(None, description="Serve only these namespaces.")
    namespace_selector: LabelSelector | None = Field(
        None, description="Serve only the namespaces that match, and those in `namespaces`."
    )
    require_label: bool = Field(False, description="Serve those only if they carry the host's label too.")
    service_accounts: tuple[AccountName, ...] | None = Field(
        None, description="Replaces the shared `serviceAccounts` for this registry."
    )

    @model_validator(mode="before")
    @classmethod
    def _limits_have_values(cls, given: Any) -> Any:
        return with_values(given, "namespaces", "namespaceSelector")

    @field_validator("host")
    @classmethod
    def _is_ecr(cls, host: str) -> str:
        if not EcrHost.parse(host):
            raise ValueError(
                f"{host!r} is not an ECR host, such as 123456789012.dkr.ecr.eu-west-1.amazonaws.com"
            )
        return host

    @field_validator("role_arn")
    @classmethod
    def _is_role(cls, arn: str) -> str:
        if not _ROLE.fullmatch(arn.strip()):
            raise ValueError(f"{arn!r} is not a role's ARN, such as arn:aws:iam::123456789012:role/puller")
        return arn.strip()

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        is_google = self.identity == "google"
        if is_google and not self.role_arn:
            raise fault_at(["identity"], "google needs roleArn: the role that trusts the service account")
        if self.external_id and (is_google or not self.role_arn):
            raise fault_at(["externalId"], "this needs roleArn, and does not go with `identity: google`")
        if "audience" in self.model_fields_set and not is_google:
            raise fault_at(["audience"], "this needs `identity: google`")
        return self

    @cached_property
    def named_namespaces(self) -> frozenset[str]:
        return frozenset(self.namespaces or ())


class PullSecretSettings(Settings):
    registries: tuple[RegistryRule, ...] | None = Field(
        None, description="The registries to serve. With this list, RBAC names just their Secrets."
    )
    any_label: bool | None = Field(
        None, description="Serve unlisted hosts too, from stored keys. The default if there is no list."
    )
    credentials_namespace: Name | None = Field(
        None, description="Where the Secrets with AWS keys are. By default, Glowplug's namespace."
    )
    credentials_prefix: ObjectName = Field(
        "eatr-aws-credentials", description="A host's keys are in the Secret <prefix>-<host>."
    )
    adopt: bool = Field(False, description="Take over a pull Secret of the same name that another tool made.")
    service_accounts: tuple[AccountName, ...] = Field(
        (), description='In each served namespace, add the Secret to these ServiceAccounts; "*" for all.'
    )

    @model_validator(mode="before")
    @classmethod
    def _limit_has_a_value(cls, given: Any) -> Any:
        return with_values(given, "registries")

    @field_validator("registries")
    @classmethod
    def _one_rule_a_host(cls, rules: Sequence[RegistryRule]) -> Sequence[RegistryRule]:
        return unique(rules, "host")

    @cached_property
    def listed(self) -> dict[str, RegistryRule]:
        return {rule.host: rule for rule in self.registries or ()}

    @property
    def serves_any_label(self) -> bool:
        return self.registries is None if self.any_label is None else self.any_label

    @property
    def all_accounts(self) -> set[str]:
        """The ServiceAccounts that any registry may be added to."""
        names = {name for host in self.listed for name in self.accounts_for(host)}
        return names | set(self.service_accounts if self.serves_any_label else ())

    def accounts_for(self, host: str) -> tuple[str, ...]:
        rule = self.listed.get(host)
        return rule.service_accounts if rule and rule.service_accounts is not None else self.service_accounts

    def keys_name(self, host: str) -> str:
        return f"{self.credentials_prefix}-{host}"
