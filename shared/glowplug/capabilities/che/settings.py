"""The `che` key of config.yaml."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from glowplug.capabilities.che.images import VARIABLE_PREFIX, to_label
from glowplug.config.model import Image, Name, Settings, Text

DEFAULT_PATTERNS = (
    "RELATED_IMAGE_.*_theia",
    "RELATED_IMAGE_.*_code",
    "RELATED_IMAGE_.*_idea",
    "RELATED_IMAGE_.*_(machine_?exec|kubernetes|openshift)(_.*)?_plugin_registry_image",
    "RELATED_IMAGE_universal_?developer_?image(_.*)?_devfile_registry_image",
    "RELATED_IMAGE_editor_definition_",
)

_NAMESPACE = r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?"
_OBJECT_NAME = r"[a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?"


def is_namespaced_name(text: str) -> bool:
    return re.fullmatch(f"{_NAMESPACE}/{_OBJECT_NAME}", text) is not None


def _check_namespaced_name(text: str) -> str:
    if not is_namespaced_name(text):
        raise ValueError(f"{text!r} is not namespace/name, such as eclipse-che/example")
    return text


def _check_pattern(text: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"{text!r} is not a regular expression: {error}") from None
    return text


def _check_entry_name(text: str) -> str:
    if not to_label(text.removeprefix(VARIABLE_PREFIX)):
        raise ValueError(f"{text!r} cannot name an image: use letters, digits, '-' and '_'")
    return text


NamespacedName = Annotated[Text, AfterValidator(_check_namespaced_name)]
Pattern = Annotated[Text, AfterValidator(_check_pattern)]
EntryName = Annotated[Text, AfterValidator(_check_entry_name)]


class CheSettings(Settings):
    mode: Literal["olm", "native"] = Field(
        "olm",
        description="olm installs Che's image puller; native hands its list to warm.",
    )
    che_clusters: tuple[NamespacedName, ...] = Field(
        (),
        description="In native mode: CheClusters, as namespace/name, to serve though `enable` is false.",
    )
    pull_secrets: tuple[NamespacedName, ...] = Field(
        (),
        description="In native mode: the Secrets that may be copied, as namespace/name. RBAC names them.",
    )
    pin: bool = Field(
        False,
        description="In native mode: keep the kubelets from collecting the images, with finished pods.",
    )
    operator_namespace: Name | None = Field(
        None,
        description="Where che-operator is. Default: the CheCluster's, openshift-operators or operators.",
    )
    image_patterns: tuple[Pattern, ...] = Field(
        DEFAULT_PATTERNS,
        description="Which RELATED_IMAGE_ variables are defaults; anchored at the start.",
    )
    default_images: dict[EntryName, Image] = Field(
        default_factory=dict,
        description="Defaults by name, which add to and override che-operator's.",
    )
