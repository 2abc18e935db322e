"""The key `auto` of config.yaml."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from glowplug.cluster.selectors import Selector
from glowplug.config.model import Bytes, LabelSelector, Name, RegistryPrefix, Settings, Text

ANY_SECRET = "*"

_SECRET_NAME = re.compile(r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?")


def is_secret_name(text: str) -> bool:
    return bool(_SECRET_NAME.fullmatch(text))


def _secret_name(text: str) -> str:
    if text != ANY_SECRET and not is_secret_name(text):
        raise ValueError(f"{text!r} is neither the name of a Secret nor '*'")
    return text


def _matching(pattern: str, what: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text, re.ASCII):
            raise ValueError(f"{text!r} is not {what}")
        return text

    return AfterValidator(check)


SecretName = Annotated[Text, AfterValidator(_secret_name)]
ApiVersion = Annotated[
    Text, _matching(r"[a-z0-9][a-z0-9.-]*/[a-z0-9]+", "an apiVersion, such as example.com/v1")
]
KindName = Annotated[Text, _matching(r"[A-Z][A-Za-z0-9]*", "a kind, such as Worker")]
PodSpecPath = Annotated[
    Text, _matching(r"spec(\.[\w-]+(\[\])?)*", "a path, such as spec.groups[].template.spec")
]


class KindSettings(Settings):
    api_version: ApiVersion = Field(description="Its group and version, such as example.com/v1.")
    kind: KindName = Field(description="Its name, such as Worker.")
    path: PodSpecPath = Field(description="Where its PodSpec is. [] stands for each item of a list.")
    resource: Name | None = Field(None, description="Its plural. Default: the kind in lower case, and an s.")


class AutoSettings(Settings):
    namespaces: tuple[Name, ...] = Field((), description="The namespaces to look in. Default: all.")
    namespace_selector: LabelSelector = Field(Selector(), description="The labels that a namespace needs.")
    registries: tuple[RegistryPrefix, ...] = Field(
        (), description="The hosts or host/prefixes to take images of. Default: all."
    )
    opt_in: bool = Field(False, description='Take only what is annotated glowplug.dev/warm: "true".')
    pull_secrets: tuple[SecretName, ...] = Field(
        (), description="The names of the Secrets that may be read in those namespaces, or '*' for all."
    )
    max_bytes: Bytes | None = Field(
        None, description="The most to put on a node, compressed. Default: a quarter of its disk."
    )
    max_daily_bytes: Bytes | None = Field(
        None, description="The most that all nodes may pull in a day (UTC)."
    )
    pin: bool = Field(False, description="Keep the kubelets from collecting the images, with finished pods.")
    kinds: tuple[KindSettings, ...] = Field((), description="More kinds of workload.")

    def covers(self, namespace: str) -> bool:
        """Going by its name alone."""
        return not self.namespaces or namespace in self.namespaces

    def may_read(self, secret: str) -> bool:
        return is_secret_name(secret) and (secret in self.pull_secrets or ANY_SECRET in self.pull_secrets)
