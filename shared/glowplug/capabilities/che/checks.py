"""For `doctor`: what stands in a CheCluster's way. In native mode, `warm` tries the registries."""

from glowplug.capabilities.che.observe import observe
from glowplug.capabilities.che.plan import plan
from glowplug.capabilities.che.records import NAME
from glowplug.capabilities.che.settings import CheSettings
from glowplug.capabilities.che.status import status
from glowplug.reconcile.context import Context
from glowplug.reconcile.outcome import Outcome, done


def checks(ctx: Context, settings: CheSettings) -> list[Outcome]:
    snapshot = observe(ctx, settings)
    found = [outcome for outcome in plan(snapshot).outcomes if outcome.fix]
    troubled = {outcome.subject for outcome in found}
    rows = {f"checluster/{item.name}": item for item in status(snapshot)}
    found += [done(subject, "Served", rows[subject].detail) for subject in rows if subject not in troubled]
    return found or [done(NAME, "NoCheCluster", "no CheCluster enables the image puller")]
