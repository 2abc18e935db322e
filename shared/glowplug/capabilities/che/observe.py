"""Reads what the configured mode needs, and what the other mode may have left behind."""

from collections.abc import Sequence

from msgspec.structs import replace

from glowplug.capabilities.che.che_cluster import CheCluster
from glowplug.capabilities.che.managed_cluster import read_che_clusters, read_managed
from glowplug.capabilities.che.native.secret_copies import PullSecret, read_pull_secrets
from glowplug.capabilities.che.olm.namespace import OlmNamespace
from glowplug.capabilities.che.olm.observe import read_olm_namespaces
from glowplug.capabilities.che.records import INSTALLATIONS, ORIGINALS, Original
from glowplug.capabilities.che.settings import CheSettings
from glowplug.capabilities.che.snapshot import Snapshot
from glowplug.errors import GlowplugError
from glowplug.reconcile.context import Context
from glowplug.reconcile.records import Record


def observe(ctx: Context, settings: CheSettings) -> Snapshot:
    clusters = read_che_clusters(ctx)
    managed = read_managed(ctx, settings, clusters)
    pull_secrets = []
    if settings.mode == "native":
        pull_secrets = read_pull_secrets(ctx, settings, managed)
    snapshot = Snapshot(
        settings=settings,
        now=ctx.clock(),
        paused=ctx.paused,
        managed=managed,
        pull_secrets=pull_secrets,
        unused_copies=_read_unused_copies(ctx, pull_secrets),
        failed_actions=ctx.failed_actions,
    )
    if settings.mode == "olm":
        return replace(snapshot, olm_namespaces=read_olm_namespaces(ctx, clusters, managed))
    try:
        return replace(snapshot, olm_namespaces=_read_olm_leftovers(ctx, clusters))
    except GlowplugError as error:
        # The permissions of `olm` mode may be gone, and that must not stop `native` mode.
        return replace(snapshot, olm_read_error=error)


def _read_unused_copies(ctx: Context, pull_secrets: Sequence[PullSecret]) -> list[Record[Original]]:
    records = ORIGINALS.read_all(ctx)
    used = {secret.record.name for secret in pull_secrets}
    return [records[name] for name in sorted(records.keys() - used)]


def _read_olm_leftovers(ctx: Context, clusters: Sequence[CheCluster]) -> list[OlmNamespace]:
    """`native` mode has no permission to read OLM's objects, so it tries only if `olm` mode was in use."""
    has_records = bool(INSTALLATIONS.read_all(ctx))
    has_finalizers = any(che.has_our_finalizer() for che in clusters)
    if not has_records and not has_finalizers:
        return []
    return read_olm_namespaces(ctx, clusters, managed=())
