"""Removes what either mode has made."""

from glowplug.capabilities.che.managed_cluster import read_che_clusters
from glowplug.capabilities.che.native.secret_copies import remove_copies
from glowplug.capabilities.che.olm.observe import read_olm_namespaces
from glowplug.capabilities.che.olm.removal import plan_removal
from glowplug.capabilities.che.plan import cannot_clean_up, without_futile_waits
from glowplug.capabilities.che.records import INSTALLATIONS, ORIGINALS
from glowplug.errors import GlowplugError
from glowplug.reconcile.context import Context
from glowplug.reconcile.plan import Plan


def teardown(ctx: Context) -> Plan:
    plan = remove_copies(ORIGINALS.read_all(ctx).values())
    try:
        plan += _remove_installations(ctx)
    except GlowplugError as error:
        plan.outcomes.append(cannot_clean_up(error))
    return without_futile_waits(plan, ctx.failed_actions)


def _remove_installations(ctx: Context) -> Plan:
    plan = Plan()
    if not INSTALLATIONS.read_all(ctx):
        # `olm` mode was not in use, so we may have no permission to read OLM's objects.
        return plan
    clusters = read_che_clusters(ctx)
    for namespace in read_olm_namespaces(ctx, clusters, managed=()):
        plan += plan_removal(namespace, ctx.clock())
    return plan
