"""Which namespaces are to have which registry's Secret."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from glowplug.capabilities.pullsecrets.settings import PullSecretSettings, RegistryRule
from glowplug.clouds.aws.ecr import EcrHost
from glowplug.cluster.kinds import Json


@dataclass(frozen=True, slots=True)
class Namespace:
    name: str
    labels: Mapping[str, str]
    active: bool = True

    @staticmethod
    def parse(body: Json) -> "Namespace":
        metadata = body["metadata"]
        return Namespace(metadata["name"], metadata.get("labels") or {}, "deletionTimestamp" not in metadata)


@dataclass(frozen=True)
class Demand:
    namespaces: frozenset[str]  # The Active ones that were looked at. Nothing is changed in any other.
    granted: Mapping[str, set[str]]  # By host: the namespaces that the label or the configuration serves.
    denied: Mapping[str, set[str]]  # By host: those that carry its label in vain.
    at_home: Mapping[str, str]  # By listed host: Glowplug's namespace, where `warm` and catalogs use it.

    def wanting(self, host: str) -> set[str]:
        return self.granted.get(host, set()) | ({self.at_home[host]} if host in self.at_home else set())


def demand(settings: PullSecretSettings, namespaces: Iterable[Namespace], home: str) -> Demand:
    active = [namespace for namespace in namespaces if namespace.active]
    granted, denied = defaultdict(set), defaultdict(set)
    for namespace in active:
        asked = {key for key, value in namespace.labels.items() if value == "true" and is_host(key)}
        served = {host for host, rule in settings.listed.items() if _serves(rule, namespace, host in asked)}
        if settings.serves_any_label:
            served |= asked - settings.listed.keys()
        for host in served:
            granted[host].add(namespace.name)
        for host in asked - served:
            if namespace.name != home or host not in settings.listed:
                denied[host].add(namespace.name)
    names = frozenset(namespace.name for namespace in active)
    at_home = dict.fromkeys(settings.listed, home) if home in names else {}
    return Demand(names, dict(granted), dict(denied), at_home)


def is_host(name: str) -> bool:
    """Whether a label's key or a Secret's name is an ECR host, spelt as a Secret's name must be."""
    return name.islower() and EcrHost.parse(name) is not None


def _serves(rule: RegistryRule, namespace: Namespace, asked: bool) -> bool:
    selector = rule.namespace_selector
    if rule.namespaces is None and selector is None:
        return asked
    chosen = namespace.name in rule.named_namespaces or bool(selector and selector.matches(namespace.labels))
    return chosen and (asked or not rule.require_label)
