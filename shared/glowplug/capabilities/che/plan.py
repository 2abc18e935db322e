"""Decides what `che` changes. Each mode also removes what the other has left behind."""

from collections.abc import Iterator

from msgspec.structs import replace

from glowplug.capabilities.che.kinds import CHE_OPERATOR, DEV_SPACES_OPERATOR, EDITOR_DEFINITIONS
from glowplug.capabilities.che.managed_cluster import ManagedCluster
from glowplug.capabilities.che.native.plan import plan_native
from glowplug.capabilities.che.native.secret_copies import remove_copies
from glowplug.capabilities.che.olm.conditions import is_managed_by_che
from glowplug.capabilities.che.olm.install import plan_install
from glowplug.capabilities.che.olm.namespace import OlmNamespace
from glowplug.capabilities.che.olm.removal import plan_removal
from glowplug.capabilities.che.records import NAME
from glowplug.capabilities.che.snapshot import FailedActions, Snapshot
from glowplug.cluster.errors import Forbidden
from glowplug.errors import GlowplugError
from glowplug.reconcile.outcome import Outcome, done, failed, from_error, waiting
from glowplug.reconcile.plan import Plan

_LONGEST_QUOTE = 200


def plan(snapshot: Snapshot) -> Plan:
    result = remove_copies(snapshot.unused_copies)
    for namespace in snapshot.olm_namespaces:
        result += _plan_olm_namespace(snapshot, namespace)
    if snapshot.olm_read_error:
        result.outcomes.append(cannot_clean_up(snapshot.olm_read_error))

    if snapshot.settings.mode == "native":
        result += plan_native(snapshot)
    elif snapshot.settings.che_clusters:
        result.outcomes.append(done(NAME, "SettingIgnored", "che.cheClusters counts only in native mode"))

    result.outcomes += _image_list_problems(snapshot)
    return without_futile_waits(result, snapshot.failed_actions)


def without_futile_waits(planned: Plan, failed_actions: FailedActions) -> Plan:
    """Reports a step's failure in place of the wait for that step's effect, which would never end."""
    errors = {}
    for step in planned.steps:
        for action, error in failed_actions:
            if action in step.actions:
                errors[step.subject] = error

    outcomes = []
    for outcome in planned.outcomes:
        if outcome.after is not None and outcome.subject in errors:
            outcomes.append(from_error(outcome.subject, errors[outcome.subject]))
        else:
            outcomes.append(outcome)
    return replace(planned, outcomes=outcomes)


def cannot_clean_up(error: GlowplugError) -> Outcome:
    outcome = from_error(NAME, error)
    if not isinstance(error, Forbidden):
        return outcome
    fix = (
        "The permissions of olm mode were removed before its objects. "
        "Run `glowplug sync --wait` once as an administrator."
    )
    return replace(outcome, fix=fix)


def _plan_olm_namespace(snapshot: Snapshot, namespace: OlmNamespace) -> Plan:
    result = plan_removal(namespace, snapshot.now)
    is_still_removing = any(outcome.after is not None for outcome in result.outcomes)
    if is_still_removing:
        return result
    for cluster in namespace.managed:
        result += plan_install(namespace, cluster, snapshot.now, snapshot.paused)
    return result


def _image_list_problems(snapshot: Snapshot) -> Iterator[Outcome]:
    for cluster in snapshot.managed:
        if cluster.image_list.malformed:
            yield _malformed_images(cluster)
        elif not cluster.image_list.entries and not _is_left_to_che(snapshot, cluster):
            yield _no_images(cluster)


def _is_left_to_che(snapshot: Snapshot, cluster: ManagedCluster) -> bool:
    for namespace in snapshot.olm_namespaces:
        if cluster in namespace.managed:
            return is_managed_by_che(namespace, cluster)
    return False


def _malformed_images(cluster: ManagedCluster) -> Outcome:
    parts = []
    for entry in cluster.image_list.malformed:
        parts.append(f"{entry.text[:_LONGEST_QUOTE]!r}: {entry.cause}")
    return failed(
        cluster.che.subject,
        "MalformedImages",
        "; ".join(parts),
        fix="Correct spec.components.imagePuller.spec.images; Glowplug passes on only the other entries.",
        about=cluster.che.ref,
    )


def _no_images(cluster: ManagedCluster) -> Outcome:
    cause = f"no editor in the ConfigMap {EDITOR_DEFINITIONS} matches che.imagePatterns"
    if cluster.operator:
        cause += f", nor does any variable of Che's operator in {cluster.operator.namespace}"
    else:
        cause += f", and no Deployment {CHE_OPERATOR} or {DEV_SPACES_OPERATOR} was found"
    fix = (
        "Fill in the list, or set che.operatorNamespace, che.imagePatterns or che.defaultImages. "
        "If you have upgraded Glowplug, first: glowplug init config.yaml | kubectl apply -f -"
    )
    return waiting(cluster.che.subject, "NoImages", f"the image list is empty; {cause}", after=None, fix=fix)
