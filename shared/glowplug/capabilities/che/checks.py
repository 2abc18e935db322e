"""What `glowplug doctor` reports for each CheCluster. In `native` mode, `warm` checks the registries."""

from glowplug.capabilities.che.observe import observe
from glowplug.capabilities.che.plan import plan
from glowplug.capabilities.che.records import NAME
from glowplug.capabilities.che.settings import CheSettings
from glowplug.capabilities.che.status import status
from glowplug.reconcile.context import Context
from glowplug.reconcile.outcome import Outcome, done


def checks(ctx: Context, settings: CheSettings) -> list[Outcome]:
    snapshot = observe(ctx, settings)
    outcomes = [outcome for outcome in plan(snapshot).outcomes if outcome.fix]
    already_reported = {outcome.subject for outcome in outcomes}
    for row in status(snapshot):
        subject = f"checluster/{row.name}"
        if subject not in already_reported:
            outcomes.append(done(subject, "Served", row.detail))
    if not outcomes:
        return [done(NAME, "NoCheCluster", "no CheCluster enables the image puller")]
    return outcomes
