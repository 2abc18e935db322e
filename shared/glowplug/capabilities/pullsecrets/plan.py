"""Decides which pull Secrets to write and which to delete."""

import math

from glowplug.capabilities.pullsecrets import conditions
from glowplug.capabilities.pullsecrets.batch import Batch
from glowplug.capabilities.pullsecrets.metrics import EXPIRY
from glowplug.capabilities.pullsecrets.plan_accounts import plan_accounts
from glowplug.capabilities.pullsecrets.records import ServedHost
from glowplug.capabilities.pullsecrets.secret import ExistingSecret
from glowplug.capabilities.pullsecrets.snapshot import ObservedRegistry, SecretsByNamespace, Snapshot
from glowplug.capabilities.pullsecrets.token_provider import AnyProvider, TokenProvider
from glowplug.capabilities.pullsecrets.write_secrets import Purpose, Write, WriteSecrets
from glowplug.cluster.kinds import SECRET, ObjectRef
from glowplug.errors import GlowplugError
from glowplug.reconcile.actions import Delete
from glowplug.reconcile.context import Mode
from glowplug.reconcile.events import configuration_ref
from glowplug.reconcile.outcome import from_error, waiting
from glowplug.reconcile.plan import Plan, Step
from glowplug.reconcile.times import is_in_future
from glowplug.wording import some

# A Secret is renewed once this fraction of its token's life has passed.
_RENEW_AT = 0.5


def plan(snapshot: Snapshot) -> Plan:
    result = Plan()
    result.outcomes += conditions.denied_labels(snapshot)
    if snapshot.mode is Mode.STATUS:
        # In any other mode, this very pass is about to renew what is overdue.
        result.outcomes += conditions.overdue_renewals(snapshot)
        result.outcomes += conditions.stuck_pods(snapshot)

    available_in = {}
    for registry in snapshot.registries:
        secrets = registry.secrets
        if isinstance(secrets, GlowplugError):
            result.outcomes.append(conditions.unreadable_secrets(snapshot, registry, secrets))
            continue
        writes = _needed_writes(snapshot, registry, secrets)
        result += _plan_writes(snapshot, registry, writes)
        result += _plan_deletions(snapshot, registry, secrets)
        result.outcomes += conditions.secrets_in_the_way(snapshot, registry, secrets)

        present = {existing.namespace for existing in snapshot.our_secrets(registry)}
        coming = {write.namespace for write in writes}
        available_in[registry.host] = present | coming

    result += plan_accounts(snapshot, available_in)
    return result


def _needed_writes(
    snapshot: Snapshot, registry: ObservedRegistry, secrets: SecretsByNamespace
) -> list[Write]:
    if not isinstance(registry.provider, TokenProvider):
        return []
    principal_hash = registry.provider.principal_hash
    writes = []
    for namespace in sorted(snapshot.grants.namespaces_for(registry.host)):
        existing = secrets.get(namespace)
        purpose = _reason_to_write(snapshot, existing, principal_hash)
        if purpose:
            writes.append(Write(namespace, purpose, existing))
    return writes


def _reason_to_write(
    snapshot: Snapshot, existing: ExistingSecret | None, principal_hash: str
) -> Purpose | None:
    if existing is None:
        return "create"
    if existing.has_newer_format:
        return None
    if existing.is_terminating and not existing.is_patchable:
        # It can be neither changed nor replaced until its finalizers are done.
        return None
    if not existing.belongs_to(snapshot.own_namespace):
        can_adopt = snapshot.settings.adopt and existing.is_patchable
        return "adopt" if can_adopt else None

    token = existing.token
    if token is None:
        return "repair"
    if token.principal_hash != principal_hash:
        return "renew"
    if is_in_future(token.issued, snapshot.now):
        # It was written under a wrong clock, so its half-life could lie beyond its real expiry.
        return "renew"
    if snapshot.now >= token.time_at(_RENEW_AT):
        return "renew"
    return None


def _plan_writes(snapshot: Snapshot, registry: ObservedRegistry, writes: list[Write]) -> Plan:
    result = Plan()
    provider = registry.provider
    if isinstance(provider, GlowplugError):
        about = configuration_ref(snapshot.own_namespace)
        result.outcomes.append(from_error(registry.subject, provider, about))
    if not isinstance(provider, TokenProvider) or not writes:
        result += _plan_without_writes(snapshot, registry)
    elif snapshot.mode is Mode.QUICK:
        # A webhook is waiting, and a token call is too slow for it.
        result.outcomes.append(waiting(registry.subject, "NeedsToken", after=0))
    else:
        result.steps.append(_write_step(snapshot, registry, provider, writes))
    return result


def _plan_without_writes(snapshot: Snapshot, registry: ObservedRegistry) -> Plan:
    """Makes the host's record again if it is missing, and reports when the first Secret expires."""
    result = Plan()
    ours = snapshot.our_secrets(registry)
    save_record = registry.record.save(ServedHost(registry.host))
    if ours and save_record:
        result.steps.append(Step(registry.subject, "Recorded", save_record))

    expires = _earliest_expiry(ours)
    if snapshot.covers_all_namespaces and expires < math.inf:
        seconds_left = round(expires - snapshot.now)
        result.samples.append(EXPIRY.of(seconds_left, registry=registry.host))
    return result


def _write_step(
    snapshot: Snapshot,
    registry: ObservedRegistry,
    provider: AnyProvider,
    writes: list[Write],
) -> Step:
    written = {write.namespace for write in writes}
    others = [existing for existing in snapshot.our_secrets(registry) if existing.namespace not in written]
    write_secrets = WriteSecrets(
        provider=provider,
        writes=writes,
        covers_all_namespaces=snapshot.covers_all_namespaces,
        others_expire=_earliest_expiry(others),
    )
    save_record = registry.record.save(ServedHost(registry.host))
    return Step(
        subject=registry.subject,
        reason="SecretsWritten",
        actions=[*save_record, write_secrets],
        message=write_secrets.summary,
        about=_event_target(snapshot, registry, writes),
    )


def _event_target(snapshot: Snapshot, registry: ObservedRegistry, writes: list[Write]) -> ObjectRef:
    if len(writes) > 1:
        return configuration_ref(snapshot.own_namespace)
    write = writes[0]
    if write.existing:
        return write.existing.target
    return ObjectRef(SECRET, write.namespace, registry.host)


def _earliest_expiry(secrets: list[ExistingSecret]) -> float:
    return min((existing.expires for existing in secrets), default=math.inf)


def _plan_deletions(snapshot: Snapshot, registry: ObservedRegistry, secrets: SecretsByNamespace) -> Plan:
    wanted = snapshot.grants.namespaces_for(registry.host)
    deletions = {}
    for namespace in sorted(secrets.keys() - wanted):
        existing = secrets[namespace]
        if _may_delete(snapshot, existing):
            deletions[namespace] = Delete(existing.target, existing.version)

    delete_record = []
    if snapshot.covers_all_namespaces and not wanted:
        delete_record = registry.record.delete()

    if deletions:
        namespaces = some(deletions)
        delete_secrets = Batch(f"delete Secret {registry.host} in {namespaces}", deletions)
        step = Step(
            subject=registry.subject,
            reason="SecretsRemoved",
            actions=[delete_secrets, *delete_record],
            message=f"from {namespaces}",
            about=configuration_ref(snapshot.own_namespace),
        )
        return Plan([step])
    if delete_record:
        return Plan([Step(registry.subject, "Forgotten", delete_record)])
    return Plan()


def _may_delete(snapshot: Snapshot, existing: ExistingSecret) -> bool:
    if existing.namespace not in snapshot.grants.namespaces:
        # The namespace was not read, so we do not know its labels.
        return False
    if existing.has_newer_format or existing.is_terminating:
        return False
    return existing.belongs_to(snapshot.own_namespace)
