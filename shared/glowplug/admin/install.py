"""What a cluster needs for a configuration: the namespace, the ConfigMap and the RBAC."""

from collections.abc import Iterable, Sequence

from glowplug.cluster.kinds import (
    CLUSTER_ROLE,
    CLUSTER_ROLE_BINDING,
    CONFIG_MAP,
    EVENT,
    NAMESPACE,
    ROLE,
    ROLE_BINDING,
    SERVICE_ACCOUNT,
    Json,
    Kind,
)
from glowplug.manager.capabilities import load
from glowplug.manager.configuration import CONFIG_KEY, CONFIG_NAME, Configuration, parse
from glowplug.reconcile.ownership import CORE, INSTANCE, MANAGED_BY
from glowplug.reconcile.reconciler import READ, Permission

ACCOUNT = "glowplug"


def permissions(configuration: Configuration, namespace: str) -> dict[str, list[Permission]]:
    """By capability. Each has roles of its own, which stay when its key goes so that it can tear down."""
    core = [
        Permission(CONFIG_MAP, (*READ, "create", "update", "delete"), namespace),
        Permission(EVENT, ("create",)),
    ]
    own = {
        name: list(load(name).permissions(each, namespace)) for name, each in configuration.settings.items()
    }
    return {CORE: core, **own}


def manifests(text: str, namespace: str, subjects: Sequence[Json] = ()) -> list[Json]:
    """`subjects` get the same rights as the ServiceAccount: {"kind": "User" or "Group", "name": …}."""
    configuration = parse(text)
    bound = [{"kind": SERVICE_ACCOUNT.name, "name": ACCOUNT, "namespace": namespace}]
    bound += [{"apiGroup": ROLE.group, **subject} for subject in subjects]
    found = [
        _object(NAMESPACE, "", namespace),
        _object(SERVICE_ACCOUNT, namespace, ACCOUNT, automountServiceAccountToken=False),
    ]
    for name, needed in permissions(configuration, namespace).items():
        usual = f"{namespace}-{name.lower()}"
        # Printed even without rules, or applying a narrower configuration would leave the old ones bound.
        roles: dict[tuple[str, str], list[Permission]] = {(usual, ""): [], (usual, namespace): []}
        for permission in needed:
            role = f"{usual}-{permission.role}" if permission.role else usual
            roles.setdefault((role, permission.namespace), []).append(permission)
        for (role, where), granted in sorted(roles.items()):
            found += _role(role, where, granted, bound)
    for name, settings in configuration.settings.items():
        found += load(name).manifests(settings, configuration.common, namespace)
    # Last, so that the rights are there by the time that its audit event arrives.
    found.append(_object(CONFIG_MAP, namespace, CONFIG_NAME, data={CONFIG_KEY: text}))
    for body in found:
        body["metadata"].setdefault("labels", {}).update({MANAGED_BY: "glowplug", INSTANCE: namespace})
    return found


def _role(name: str, namespace: str, granted: Iterable[Permission], subjects: list[Json]) -> list[Json]:
    role, binding = (ROLE, ROLE_BINDING) if namespace else (CLUSTER_ROLE, CLUSTER_ROLE_BINDING)
    reference = {"apiGroup": role.group, "kind": role.name, "name": name}
    return [
        _object(role, namespace, name, rules=[permission.rule for permission in dict.fromkeys(granted)]),
        _object(binding, namespace, name, roleRef=reference, subjects=subjects),
    ]


def _object(kind: Kind, namespace: str, name: str, **fields: object) -> Json:
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, **fields}
