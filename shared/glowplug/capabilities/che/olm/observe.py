"""Reads the OLM objects and the pullers. A kind that the cluster does not serve is no error."""

from collections.abc import Sequence

from msgspec.structs import replace

from glowplug.capabilities.che import kinds
from glowplug.capabilities.che.che_cluster import CheCluster
from glowplug.capabilities.che.managed_cluster import ManagedCluster
from glowplug.capabilities.che.olm.namespace import Objects, OlmNamespace, only_ours
from glowplug.capabilities.che.records import INSTALLATIONS, installation_name
from glowplug.cluster.errors import NotFound
from glowplug.cluster.kinds import Json, Kind
from glowplug.cluster.query import Query
from glowplug.errors import GlowplugError
from glowplug.reconcile.context import Context
from glowplug.reconcile.ownership import is_ours


def read_olm_namespaces(
    ctx: Context,
    clusters: Sequence[CheCluster],
    managed: Sequence[ManagedCluster],
) -> list[OlmNamespace]:
    """Every namespace in which one of `managed` is, or in which something of ours is left."""
    records = INSTALLATIONS.read_all(ctx)
    operator_groups = _list_all(ctx, kinds.OPERATOR_GROUP)
    subscriptions = _list_all(ctx, kinds.SUBSCRIPTION)
    pullers = _list_all(ctx, kinds.PULLER)

    # A damaged record names no namespace.
    names = {record.value.namespace for record in records.values() if record.value.namespace}
    names.update(cluster.che.ref.namespace for cluster in managed)
    # The records are not enough: a slow invocation may create something after a fast one removed the record.
    names.update(che.ref.namespace for che in clusters if che.has_our_finalizer())
    for objects in (operator_groups, subscriptions, pullers):
        names.update(body["metadata"]["namespace"] for body in only_ours(objects))

    namespaces = []
    for name in sorted(names):
        record_name = installation_name(name)
        namespace = OlmNamespace(
            name=name,
            record=records.get(record_name) or INSTALLATIONS.empty(ctx.namespace, record_name),
            clusters=[che for che in clusters if che.ref.namespace == name],
            managed=[cluster for cluster in managed if cluster.che.ref.namespace == name],
            operator_groups=_in_namespace(name, operator_groups),
            subscriptions=_in_namespace(name, subscriptions),
            pullers=_in_namespace(name, pullers),
        )
        namespaces.append(_read_what_the_next_step_needs(ctx, namespace))
    return namespaces


def _read_what_the_next_step_needs(ctx: Context, namespace: OlmNamespace) -> OlmNamespace:
    if not namespace.managed:
        return replace(namespace, service_versions=_read_service_versions(ctx, namespace))

    subscription = namespace.subscription
    if subscription is None:
        return replace(namespace, package=_read_package(ctx, namespace.name))

    status = subscription.get("status") or {}
    has_installed = is_ours(subscription) and status.get("installedCSV")
    # A missing operator is repaired by installing it again, which a pause does not allow.
    if has_installed and not ctx.paused:
        service_versions = _read_service_versions(ctx, namespace)
        return replace(namespace, operator_missing=not service_versions)
    return namespace


def _read_service_versions(ctx: Context, namespace: OlmNamespace) -> list[Json]:
    found = []
    for name in namespace.service_version_names:
        service_version = ctx.cluster.get(kinds.SERVICE_VERSION, namespace.name, name)
        if service_version:
            found.append(service_version)
    return found


def _read_package(ctx: Context, namespace: str) -> Json | GlowplugError | None:
    # The PackageManifest API cannot be watched, so this does not go through an Informer.
    try:
        package = ctx.cluster.get(kinds.PACKAGE_MANIFEST, namespace, kinds.PACKAGE)
        if package:
            return package
        if ctx.cluster.serves(kinds.PACKAGE_MANIFEST):
            return {}
        return None
    except GlowplugError as error:
        return error


def _list_all(ctx: Context, kind: Kind) -> Objects:
    try:
        return ctx.informers.items(Query(kind))
    except NotFound:
        return None


def _in_namespace(name: str, objects: Objects) -> Objects:
    if objects is None:
        return None
    return [body for body in objects if body["metadata"]["namespace"] == name]
