"""What `che` changes. Either mode also removes what the other has left."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from glowplug.capabilities.che.kinds import CHE_OPERATOR
from glowplug.capabilities.che.native import plan_native, remove_copies
from glowplug.capabilities.che.olm_install import install, managed_by_che
from glowplug.capabilities.che.olm_removal import remove
from glowplug.capabilities.che.records import NAME
from glowplug.capabilities.che.snapshot import Served, Site, Snapshot
from glowplug.cluster.errors import Forbidden
from glowplug.errors import GlowplugError
from glowplug.reconcile.actions import Action
from glowplug.reconcile.outcome import Outcome, done, failed, from_error, waiting
from glowplug.reconcile.plan import Plan


def plan(snapshot: Snapshot) -> Plan:
    result = remove_copies(snapshot.unused_secrets)
    for site in snapshot.sites:
        result += _plan_site(snapshot, site)
    if snapshot.leftovers_error:
        result.outcomes.append(cannot_clean_up(snapshot.leftovers_error))
    if snapshot.settings.mode == "native":
        result += plan_native(snapshot)
    elif snapshot.settings.che_clusters:
        result.outcomes.append(done(NAME, "SettingIgnored", "che.cheClusters counts only in native mode"))

    left_to_che = [each for site in snapshot.sites for each in site.wanted if managed_by_che(site, each)]
    for served in snapshot.served:
        result.outcomes += _malformed(served)
        if not served.images.entries and not served.images.malformed and served not in left_to_che:
            result.outcomes.append(_no_images(served))
    return unless_refused(result, snapshot.refused)


def unless_refused(plan: Plan, refused: Sequence[tuple[Action, GlowplugError]]) -> Plan:
    """A wait for what a refused step would bring becomes its failure, so that retries are bounded."""
    errors = {
        step.subject: error for step in plan.steps for action, error in refused if action in step.actions
    }
    outcomes = [
        from_error(o.subject, errors[o.subject]) if o.subject in errors and o.after is not None else o
        for o in plan.outcomes
    ]
    return replace(plan, outcomes=outcomes)


def cannot_clean_up(error: GlowplugError) -> Outcome:
    outcome = from_error(NAME, error)
    fix = (
        "The rights of olm mode went before its objects. Run `glowplug sync --wait` once as an administrator."
    )
    return replace(outcome, fix=fix) if isinstance(error, Forbidden) else outcome


def _plan_site(snapshot: Snapshot, site: Site) -> Plan:
    result = remove(site, snapshot.now)
    if all(outcome.after is None for outcome in result.outcomes):
        for served in site.wanted:
            result += install(snapshot, site, served)
    return result


def _malformed(served: Served) -> Iterator[Outcome]:
    che = served.che
    if served.images.malformed:
        message = "; ".join(f"{entry.text[:200]!r}: {entry.cause}" for entry in served.images.malformed)
        fix = "Correct spec.components.imagePuller.spec.images; those entries are kept as they are."
        yield failed(che.subject, "MalformedImages", message, fix=fix, about=che.ref)


def _no_images(served: Served) -> Outcome:
    if served.operator:
        cause = f"no variable of {served.operator.namespace}/{CHE_OPERATOR} matches che.imagePatterns"
    else:
        cause = f"no Deployment {CHE_OPERATOR} was found to take defaults from"
    fix = "Fill in the list, or set che.operatorNamespace, che.imagePatterns or che.defaultImages."
    return waiting(
        served.che.subject, "NoImages", f"the image list is empty, and {cause}", after=None, fix=fix
    )
