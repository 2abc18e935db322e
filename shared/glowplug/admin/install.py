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

_CLUSTER_WIDE = ""


def permissions(configuration: Configuration, namespace: str) -> dict[str, list[Permission]]:
    """By capability. Each has roles of its own, which stay when its key goes so that it can tear down."""
    by_capability = {
        CORE: [
            Permission(CONFIG_MAP, (*READ, "create", "update", "delete"), namespace),
            Permission(EVENT, ("create",)),
        ]
    }
    for name, settings in configuration.settings.items():
        by_capability[name] = list(load(name).permissions(settings, namespace))
    return by_capability


def manifests(text: str, namespace: str, subjects: Sequence[Json] = ()) -> list[Json]:
    """`subjects` are users and groups, each with a `kind` and a `name`, that are bound like the functions."""
    configuration = parse(text)
    all_subjects = [{"kind": SERVICE_ACCOUNT.name, "name": ACCOUNT, "namespace": namespace}]
    for subject in subjects:
        all_subjects.append({"apiGroup": ROLE.group, **subject})

    objects = [
        _object(NAMESPACE, _CLUSTER_WIDE, namespace),
        _object(SERVICE_ACCOUNT, namespace, ACCOUNT, automountServiceAccountToken=False),
    ]
    for capability, needed in permissions(configuration, namespace).items():
        objects += _rbac(capability, namespace, needed, all_subjects)
    for capability, settings in configuration.settings.items():
        objects += load(capability).manifests(settings, configuration.common, namespace)
    # The ConfigMap comes last, so that the permissions are there by the time that its audit event arrives.
    objects.append(_object(CONFIG_MAP, namespace, CONFIG_NAME, data={CONFIG_KEY: text}))

    for body in objects:
        labels = body["metadata"].setdefault("labels", {})
        labels[MANAGED_BY] = "glowplug"
        labels[INSTANCE] = namespace
    return objects


def _rbac(
    capability: str, own_namespace: str, needed: Iterable[Permission], subjects: list[Json]
) -> list[Json]:
    usual_name = f"{own_namespace}-{capability.lower()}"
    # These two are printed even without rules. Otherwise, applying a narrower configuration would leave the
    # old rules in force.
    by_role: dict[tuple[str, str], list[Permission]] = {
        (usual_name, _CLUSTER_WIDE): [],
        (usual_name, own_namespace): [],
    }
    for permission in needed:
        name = f"{usual_name}-{permission.role}" if permission.role else usual_name
        by_role.setdefault((name, permission.namespace), []).append(permission)

    objects = []
    for (name, namespace), granted in sorted(by_role.items()):
        objects += _role_and_binding(name, namespace, granted, subjects)
    return objects


def _role_and_binding(
    name: str, namespace: str, granted: Iterable[Permission], subjects: list[Json]
) -> list[Json]:
    role_kind = ROLE if namespace else CLUSTER_ROLE
    binding_kind = ROLE_BINDING if namespace else CLUSTER_ROLE_BINDING
    rules = [permission.rule for permission in dict.fromkeys(granted)]
    role_ref = {"apiGroup": role_kind.group, "kind": role_kind.name, "name": name}
    return [
        _object(role_kind, namespace, name, rules=rules),
        _object(binding_kind, namespace, name, roleRef=role_ref, subjects=subjects),
    ]


def _object(kind: Kind, namespace: str, name: str, **fields: object) -> Json:
    metadata = {"name": name}
    if namespace:
        metadata["namespace"] = namespace
    return {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, **fields}
