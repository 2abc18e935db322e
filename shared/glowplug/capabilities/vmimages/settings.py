"""The `vmImages` key of config.yaml."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from glowplug.capabilities.vmimages.providers import BUILT_IN
from glowplug.config.model import Image, Name, Seconds, Settings, Text


def _check_variable_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise ValueError(f"{name!r} is not the name of an environment variable, such as PODVM_IMAGE_ID")
    return name


def _check_one_word(text: str) -> str:
    if re.search(r"[\s$]", text):
        raise ValueError(f"{text!r} is not an id: it must be one word, without '$'")
    return text


def _check_at_least_a_second(seconds: float) -> float:
    if seconds < 1:
        raise ValueError("must be at least 1s")
    return seconds


def _in_lower_case(value: object) -> object:
    return value.lower() if isinstance(value, str) else value


Variable = Annotated[Text, AfterValidator(_check_variable_name)]
Word = Annotated[Text, AfterValidator(_check_one_word)]
ProviderName = Annotated[Name, BeforeValidator(_in_lower_case)]


class Provider(Settings):
    key: Variable = Field(description="The key of peer-pods-cm that holds the image's id.")
    required: tuple[Variable, ...] = Field(
        (),
        description="Keys that must have a value in peer-pods-cm or peer-pods-secret.",
    )
    gone: tuple[Text, ...] = Field(
        (),
        description="Errors that, logged beside the id by a delete Job, mean that the image is gone.",
    )


class VmImageSettings(Settings):
    state: Literal["auto", "present", "absent"] = Field(
        "auto",
        description="Whether an image is wanted. auto: while a KataConfig enables peer pods.",
    )
    namespace: Name = Field(
        "openshift-sandboxed-containers-operator",
        description="Where peer-pods-cm and peer-pods-secret are, and where the Jobs run.",
    )
    provider: ProviderName | None = Field(
        None,
        description="The cloud. By default, the platform of OpenShift's Infrastructure.",
    )
    vm_type: Literal["VM", "CVM"] = Field(
        "VM",
        description="Plain or confidential: chooses the Jobs.",
    )
    fips: bool | None = Field(
        None,
        description="Whether this is a FIPS cluster. By default the API tells.",
    )
    source_image: Word = Field(
        "",
        description="The prebuilt image: a cloud's id for the default Jobs, or a registry reference.",
    )
    source_pull_secret: Name | None = Field(
        None,
        description="The Secret in Glowplug's namespace with which to look sourceImage up.",
    )
    source_region: Word = Field(
        "",
        description="On AWS, the region of sourceImage, if not AWS_REGION.",
    )
    cli_image: Image | None = Field(
        None,
        description="A mirror of the cloud's CLI, for the default Jobs.",
    )
    tries: int = Field(
        3,
        ge=1,
        description="How many Jobs may fail in a row before a setting must change.",
    )
    timeout: Annotated[Seconds, AfterValidator(_check_at_least_a_second)] = Field(
        7200.0,
        description="How long a Job may run, unless its manifest says.",
    )
    providers: dict[ProviderName, Provider] = Field(
        default_factory=dict,
        description="More clouds, or other keys for those that are built in.",
    )

    def find_provider(self, name: str) -> Provider | None:
        if name in self.providers:
            return self.providers[name]
        built_in = BUILT_IN.get(name)
        if built_in is None:
            return None
        required = built_in.stored_login + built_in.settings
        return Provider(key=built_in.key, required=required, gone=built_in.gone)

    def needs_users_jobs(self, provider: str) -> bool:
        """Whether this cloud is passed over unless the user has supplied Jobs for it."""
        if provider in self.providers or provider not in BUILT_IN:
            return False
        return not BUILT_IN[provider].has_default_jobs
