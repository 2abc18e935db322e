"""Removes what either mode has made. The records say whether there is anything to look for."""

from glowplug.capabilities.che.native import remove_copies
from glowplug.capabilities.che.observe import read_clusters, read_sites
from glowplug.capabilities.che.olm_removal import remove
from glowplug.capabilities.che.plan import cannot_clean_up, unless_refused
from glowplug.capabilities.che.records import INSTALLATIONS, ORIGINALS
from glowplug.errors import GlowplugError
from glowplug.reconcile.context import Context
from glowplug.reconcile.plan import Plan


def teardown(ctx: Context) -> Plan:
    plan = remove_copies(list(ORIGINALS.read_all(ctx).values()))
    try:
        sites = read_sites(ctx, read_clusters(ctx), ()) if INSTALLATIONS.read_all(ctx) else []
    except GlowplugError as error:
        plan.outcomes.append(cannot_clean_up(error))
        return plan
    for site in sites:
        plan += remove(site, ctx.clock())
    return unless_refused(plan, ctx.failed_actions)
