"""All that `che` reads. A missing API is normal; any other failed read is an error."""

from collections.abc import Sequence
from dataclasses import replace

from glowplug.capabilities.che import images, kinds
from glowplug.capabilities.che.records import INSTALLATIONS, ORIGINALS, copy_name, installation_name
from glowplug.capabilities.che.settings import CheSettings
from glowplug.capabilities.che.snapshot import CheCluster, Operator, PullSecret, Served, Site, Snapshot
from glowplug.cluster.errors import NotFound
from glowplug.cluster.kinds import DEPLOYMENT, SECRET, Json, Kind
from glowplug.cluster.query import Query
from glowplug.errors import GlowplugError
from glowplug.reconcile.context import Context
from glowplug.reconcile.ownership import is_ours

# Anyone may call a Deployment che-operator. Only in these namespaces, and the CheCluster's, is it believed.
_OPERATOR_NAMESPACES = ("openshift-operators", "operators")


def observe(ctx: Context, settings: CheSettings) -> Snapshot:
    clusters = read_clusters(ctx)
    served = read_served(ctx, settings, clusters)
    secrets = read_secrets(ctx, settings, served)
    used = {secret.record.name for secret in secrets}
    unused = [record for name, record in sorted(ORIGINALS.read_all(ctx).items()) if name not in used]
    snapshot = Snapshot(
        settings,
        ctx.clock(),
        ctx.paused,
        served,
        secrets=secrets,
        unused_secrets=unused,
        refused=ctx.failed_actions,
    )
    if settings.mode == "olm":
        return replace(snapshot, sites=read_sites(ctx, clusters, served))
    try:
        left = INSTALLATIONS.read_all(ctx) or any(che.has_our_finalizer() for che in clusters)
        return replace(snapshot, sites=read_sites(ctx, clusters, ()) if left else ())
    except GlowplugError as error:
        return replace(snapshot, leftovers_error=error)


def read_clusters(ctx: Context) -> list[CheCluster]:
    try:
        return sorted(
            ctx.informers.parsed(Query(kinds.CHE_CLUSTER), CheCluster.parse), key=lambda che: che.key
        )
    except NotFound:
        return []


def read_served(ctx: Context, settings: CheSettings, clusters: Sequence[CheCluster]) -> list[Served]:
    named = settings.che_clusters if settings.mode == "native" else ()
    configured = {name: str(image) for name, image in settings.default_images.items()}
    served = []
    for che in clusters:
        if (che.enabled or che.key in named) and not che.deleting:
            operator = _operator_of(ctx, settings, che)
            defaults = images.select_defaults(
                operator.variables if operator else {}, configured, settings.image_patterns
            )
            served.append(Served(che, images.resolve(che.spec.get("images", ""), defaults), operator))
    return served


def read_secrets(ctx: Context, settings: CheSettings, served: Sequence[Served]) -> list[PullSecret]:
    if settings.mode != "native":
        return []
    named = {key for each in served for key in each.che.pull_secrets}
    return [_pull_secret(ctx, key) for key in sorted(named) if key in settings.pull_secrets]


def read_sites(ctx: Context, clusters: Sequence[CheCluster], wanted: Sequence[Served]) -> list[Site]:
    records = {record.value.namespace: record for record in INSTALLATIONS.read_all(ctx).values()}
    lists = [_all(ctx, kind) for kind in (kinds.OPERATOR_GROUP, kinds.SUBSCRIPTION, kinds.PULLER)]
    namespaces = {
        *records,
        *(each.che.ref.namespace for each in wanted),
        # A slow invocation may make something after a faster one has removed the record.
        *(che.ref.namespace for che in clusters if che.has_our_finalizer()),
        *(body["metadata"]["namespace"] for found in lists for body in found or () if is_ours(body)),
    }
    sites = []
    for namespace in sorted(namespaces):
        groups, subscriptions, pullers = (_within(namespace, found) for found in lists)
        site = Site(
            namespace,
            records.get(namespace) or INSTALLATIONS.empty(ctx.namespace, installation_name(namespace)),
            [che for che in clusters if che.ref.namespace == namespace],
            [each for each in wanted if each.che.ref.namespace == namespace],
            groups,
            subscriptions,
            pullers,
        )
        if not site.wanted:
            site = replace(site, versions=_versions(ctx, site))
        elif not site.subscription:
            site = replace(site, package=_package(ctx, namespace))
        elif is_ours(site.subscription) and (site.subscription.get("status") or {}).get("installedCSV"):
            site = replace(site, is_hollow=not (ctx.paused or _versions(ctx, site)))
        sites.append(site)
    return sites


def _versions(ctx: Context, site: Site) -> list[Json]:
    found = (ctx.cluster.get(kinds.SERVICE_VERSION, site.namespace, name) for name in site.version_names)
    return [version for version in found if version]


def _all(ctx: Context, kind: Kind) -> list[Json] | None:
    try:
        return ctx.informers.items(Query(kind))
    except NotFound:
        return None


def _within(namespace: str, found: Sequence[Json] | None) -> list[Json] | None:
    return None if found is None else [body for body in found if body["metadata"]["namespace"] == namespace]


def _package(ctx: Context, namespace: str) -> Json | GlowplugError | None:
    """None if its API is missing, and empty if no catalog has it. That API cannot be watched."""
    try:
        found = ctx.cluster.get(kinds.PACKAGE_MANIFEST, namespace, kinds.PACKAGE)
        return found or ({} if ctx.cluster.serves(kinds.PACKAGE_MANIFEST) else None)
    except GlowplugError as error:
        return error


def _operator_of(ctx: Context, settings: CheSettings, che: CheCluster) -> Operator | None:
    query = Query(DEPLOYMENT, settings.operator_namespace or "", kinds.CHE_OPERATOR)
    found = {operator.namespace: operator for operator in ctx.informers.parsed(query, _operator)}
    trusted = [query.namespace] if query.namespace else [che.ref.namespace, *_OPERATOR_NAMESPACES]
    candidates = (found[namespace] for namespace in trusted if namespace in found)
    return max(candidates, key=lambda operator: operator.running, default=None)


def _operator(deployment: Json) -> Operator:
    variables = {
        variable["name"]: variable["value"]
        for container in deployment["spec"]["template"]["spec"]["containers"]
        for variable in container.get("env") or ()
        if variable["name"].startswith(images.PREFIX) and variable.get("value")
    }
    # Not whether a pod is ready: what we wrote during a restart would stay in the CheCluster for good.
    running = deployment["spec"]["replicas"] > 0
    return Operator(deployment["metadata"]["namespace"], running, variables)


def _pull_secret(ctx: Context, key: str) -> PullSecret:
    record = ORIGINALS.read(ctx, copy_name(key))
    namespace, _, name = key.partition("/")
    try:
        # The copy first: writing an older login over a newer one then meets a Conflict.
        copy = ctx.informers.get(SECRET, ctx.namespace, record.name)
        return PullSecret(key, record, ctx.cluster.get(SECRET, namespace, name), copy)
    except GlowplugError as error:
        return PullSecret(key, record, error=error)
