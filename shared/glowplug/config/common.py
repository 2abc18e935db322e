"""The top-level settings that belong to no one capability."""

import ssl
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pydantic import Field, field_validator

from glowplug.config.model import Host, Image, LabelKey, ObjectName, Settings, Text, fault_at, unique
from glowplug.events.triggers import Push
from glowplug.registry.reference import ImageRef, is_host, split_name
from glowplug.registry.settings import RegistrySettings

# Multi-platform, and the musl build is static, so it runs inside any image.
DEFAULT_HELPER = ImageRef.parse("docker.io/library/busybox:1.37.0-musl")


class RegistryEntry(Settings):
    host: Host = Field(description="As it stands in image names, such as registry.example.com:5000.")
    plain_http: bool = Field(False, description="Use HTTP. Loopback addresses always do.")
    ca: str = Field("", description="A PEM certificate to trust for this registry.")
    identity: bool | None = Field(None, description="Log in with the function's own cloud identity.")

    @field_validator("ca")
    @classmethod
    def _is_pem(cls, ca: str) -> str:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=ca)
        except (ssl.SSLError, ValueError, TypeError):
            raise ValueError("this is not a PEM certificate") from None
        return ca


class PodMetadata(Settings):
    labels: dict[LabelKey, Text] = Field(default_factory=dict, description="Added to the pod's.")
    annotations: dict[LabelKey, Text] = Field(default_factory=dict, description="Added to the pod's.")


class PodTemplate(Settings):
    metadata: PodMetadata = Field(default_factory=PodMetadata, description="Labels and annotations.")
    spec: dict[str, Any] = Field(default_factory=dict, description="Merged over the pod's spec.")
    resources: dict[str, Any] = Field(default_factory=dict, description="Merged over each container's.")

    @field_validator("spec")
    @classmethod
    def _leaves_our_fields(cls, spec: dict[str, Any]) -> dict[str, Any]:
        for key in ("containers", "initContainers", "nodeName", "restartPolicy"):
            if key in spec:
                raise fault_at(
                    [key], "Glowplug sets this; for containers' resources use podTemplate.resources"
                )
        if spec.get("priorityClassName") in ("system-node-critical", "system-cluster-critical"):
            raise fault_at(["priorityClassName"], "a kubelet evicts workloads for a pod of this class")
        return spec


class Common(Settings):
    helper_image: Image = Field(DEFAULT_HELPER, description="Where Jobs get their static /bin/busybox.")
    helper_pull_secrets: tuple[ObjectName, ...] = Field((), description="Secrets to pull helperImage with.")
    pod_template: PodTemplate = Field(default_factory=PodTemplate, description="Merged over pull pods.")
    registries: tuple[RegistryEntry, ...] = Field((), description="Registries that need a setting.")
    push_aliases: dict[str, Text] = Field(
        default_factory=dict,
        description='From the host or host/prefix that a sender reports ("" for none) to the one to pull.',
    )

    @field_validator("registries")
    @classmethod
    def _one_entry_a_host(cls, entries: Sequence[RegistryEntry]) -> Sequence[RegistryEntry]:
        return unique(entries, "host")

    @field_validator("push_aliases")
    @classmethod
    def _are_prefixes(cls, aliases: dict[str, str]) -> dict[str, str]:
        for source, target in aliases.items():
            for prefix in (source or target, target):
                if "://" in prefix or not is_host(prefix.partition("/")[0]):
                    raise fault_at([source], f"{prefix!r} is not a host or host/prefix")
        return {source.lower().rstrip("/"): target.rstrip("/") for source, target in aliases.items()}

    @property
    def registry_settings(self) -> list[RegistrySettings]:
        return [RegistrySettings(r.host, r.plain_http, r.ca, r.identity) for r in self.registries]

    def resolve_alias(self, push: Push) -> Push:
        """The push under the name that nodes pull it by. The longest matching alias wins."""
        sent = f"{push.host.lower()}/{push.repository}"
        for source in sorted(self.push_aliases, key=len, reverse=True):
            if f"{sent}/".startswith(f"{source}/"):
                host, repository = split_name(self.push_aliases[source] + sent.removeprefix(source))
                return replace(push, host=host, repository=repository)
        return push
