"""Keeps the copies of pull Secrets, and reports what keeps `warm` from following a CheCluster."""

from collections.abc import Iterator

from glowplug.capabilities.che.che_cluster import CheCluster
from glowplug.capabilities.che.managed_cluster import ManagedCluster
from glowplug.capabilities.che.native.placement import BadPlacement, placement
from glowplug.capabilities.che.native.secret_copies import plan_copy
from glowplug.capabilities.che.settings import CheSettings, is_namespaced_name
from glowplug.capabilities.che.snapshot import Snapshot
from glowplug.reconcile.outcome import Outcome, done, failed, from_error, waiting
from glowplug.reconcile.plan import Plan

_LONGEST_QUOTE = 300


def plan_native(snapshot: Snapshot) -> Plan:
    plan = Plan()
    for cluster in snapshot.managed:
        plan.outcomes += _problems(snapshot.settings, cluster)
    plan.outcomes += _missing_clusters(snapshot)
    for secret in snapshot.pull_secrets:
        plan += plan_copy(secret)
    return plan


def _problems(settings: CheSettings, cluster: ManagedCluster) -> Iterator[Outcome]:
    che = cluster.che
    for key in che.pull_secrets:
        if not is_namespaced_name(key):
            yield _invalid_secret_name(che, key)
        elif key not in settings.pull_secrets:
            yield _secret_not_allowed(che, key)

    try:
        placement(che.puller_spec)
    except BadPlacement as error:
        yield from_error(che.subject, error, che.ref)

    if che.enabled and cluster.operator_is_running:
        fix = f"Add {che.key} to che.cheClusters, and set its imagePuller.enable to false."
        yield done(che.subject, "TwoPullers", "Che's operator starts a puller of its own", fix=fix)


def _invalid_secret_name(che: CheCluster, key: str) -> Outcome:
    _, _, name = key.partition("/")
    message = f"imagePullSecrets has {name[:_LONGEST_QUOTE]!r}, which is not a Secret's name"
    fix = "Name Secrets of the CheCluster's namespace, with ';' between them."
    return failed(che.subject, "NoPullSecret", message, fix=fix, about=che.ref)


def _secret_not_allowed(che: CheCluster, key: str) -> Outcome:
    message = f"imagePullSecrets names {key}, which the configuration does not let Glowplug copy"
    fix = f"Add {key} to che.pullSecrets, then: glowplug init config.yaml | kubectl apply -f -"
    return failed(che.subject, "SecretNotAllowed", message, fix=fix, about=che.ref)


def _missing_clusters(snapshot: Snapshot) -> Iterator[Outcome]:
    configured = set(snapshot.settings.che_clusters)
    found = {cluster.che.key for cluster in snapshot.managed}
    for key in sorted(configured - found):
        fix = "Create it, or correct che.cheClusters."
        yield waiting(f"checluster/{key}", "NoCheCluster", "it does not exist", after=None, fix=fix)
