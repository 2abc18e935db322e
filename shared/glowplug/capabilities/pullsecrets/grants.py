"""Works out which namespaces should have which registry's pull Secret."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from msgspec import Struct

from glowplug.capabilities.pullsecrets.registry_rule import RegistryRule
from glowplug.capabilities.pullsecrets.settings import PullSecretSettings
from glowplug.capabilities.pullsecrets.token_provider import is_registry_host
from glowplug.cluster.kinds import Json


class Namespace(Struct, frozen=True):
    name: str
    labels: Mapping[str, str]
    is_active: bool = True

    @staticmethod
    def parse(body: Json) -> "Namespace":
        metadata = body["metadata"]
        return Namespace(
            name=metadata["name"],
            labels=metadata.get("labels") or {},
            is_active="deletionTimestamp" not in metadata,
        )

    def requested_hosts(self) -> set[str]:
        """The hosts that it asks for, each with a label `HOST=true`."""
        hosts = set()
        for key, value in self.labels.items():
            if value == "true" and is_registry_host(key):
                hosts.add(key)
        return hosts


class Grants(Struct, frozen=True):
    namespaces: frozenset[str]
    """The active namespaces that were read. Nothing is changed in any other."""

    granted: Mapping[str, set[str]]
    """For each host, the namespaces whose workloads may use its Secret."""

    denied: Mapping[str, set[str]]
    """For each host, the namespaces that have its label, but that the configuration does not allow."""

    for_glowplug: Mapping[str, str]
    """For each listed host, Glowplug's own namespace. `warm` and `catalogs` use the Secret there."""

    def namespaces_for(self, host: str) -> set[str]:
        """All the namespaces that should have this host's Secret."""
        names = set(self.granted.get(host, ()))
        if host in self.for_glowplug:
            names.add(self.for_glowplug[host])
        return names


def compute_grants(
    settings: PullSecretSettings,
    namespaces: Iterable[Namespace],
    own_namespace: str,
) -> Grants:
    active = [namespace for namespace in namespaces if namespace.is_active]
    granted = defaultdict(set)
    denied = defaultdict(set)
    for namespace in active:
        requested = namespace.requested_hosts()
        allowed = _allowed_hosts(settings, namespace, requested)
        for host in allowed:
            granted[host].add(namespace.name)
        for host in requested - allowed:
            gets_it_anyway = namespace.name == own_namespace and host in settings.listed
            if not gets_it_anyway:
                denied[host].add(namespace.name)

    names = frozenset(namespace.name for namespace in active)
    for_glowplug = {}
    if own_namespace in names:
        for_glowplug = dict.fromkeys(settings.listed, own_namespace)
    return Grants(names, dict(granted), dict(denied), for_glowplug)


def _allowed_hosts(settings: PullSecretSettings, namespace: Namespace, requested: set[str]) -> set[str]:
    allowed = {host for host in requested if settings.serves_unlisted(host)}
    for host, rule in settings.listed.items():
        if _rule_allows(rule, namespace, has_label=host in requested):
            allowed.add(host)
    return allowed


def _rule_allows(rule: RegistryRule, namespace: Namespace, has_label: bool) -> bool:
    selector = rule.namespace_selector
    if rule.namespaces is None and selector is None:
        return has_label
    if rule.require_label and not has_label:
        return False
    if namespace.name in rule.named_namespaces:
        return True
    return selector is not None and selector.matches(namespace.labels)
