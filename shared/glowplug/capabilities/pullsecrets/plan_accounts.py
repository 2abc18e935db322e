"""Decides which ServiceAccounts gain or lose an entry."""

from collections.abc import Iterator, Mapping, Sequence

from glowplug.capabilities.pullsecrets.accounts import Account
from glowplug.capabilities.pullsecrets.actions import Each
from glowplug.capabilities.pullsecrets.records import AccountNames
from glowplug.capabilities.pullsecrets.settings import EVERY_ACCOUNT
from glowplug.capabilities.pullsecrets.snapshot import Snapshot
from glowplug.cluster.errors import Forbidden
from glowplug.errors import GlowplugError
from glowplug.reconcile.actions import Patch
from glowplug.reconcile.outcome import Outcome, failed, from_error
from glowplug.reconcile.plan import Plan, Step
from glowplug.wording import some

_SUBJECT = "serviceaccounts"


def plan_accounts(snapshot: Snapshot, usable: Mapping[str, set[str]]) -> Plan:
    """`usable` has, by host, the namespaces where the Secret is ours or about to be."""
    if isinstance(snapshot.accounts, GlowplugError):
        return Plan(outcomes=[_unreadable(snapshot, snapshot.accounts)])
    record, chosen = snapshot.accounts_record, snapshot.settings.all_accounts
    recorded = set(record.value.names)
    patches = dict(_patches(snapshot, snapshot.accounts, usable))
    change = [Each(f"change the imagePullSecrets of {some(patches)}", patches)] if patches else []
    # The record gains a name before that name's first patch, and loses it after the last.
    if not chosen <= recorded:
        actions = [*record.save(AccountNames(tuple(sorted(chosen | recorded)))), *change]
    else:
        actions = [*change, *(record.save(AccountNames(tuple(sorted(chosen)))) if snapshot.whole else ())]
    reason = "ServiceAccountsChanged" if patches else "Recorded"
    return Plan([Step(_SUBJECT, reason, actions, some(patches))] if actions else [])


def _patches(
    snapshot: Snapshot, accounts: Sequence[Account], usable: Mapping[str, set[str]]
) -> Iterator[tuple[str, Patch]]:
    for account in accounts:
        namespace, name = account.target.namespace, account.target.name
        if namespace not in snapshot.demand.namespaces:
            continue
        keep = {
            host
            for host, granted in snapshot.demand.granted.items()
            if namespace in granted
            and {name, EVERY_ACCOUNT}.intersection(snapshot.settings.accounts_for(host))
        }
        add = {host for host in keep if namespace in usable.get(host, ())}
        if patch := account.patch(snapshot.home, add, keep):
            yield f"{namespace}/{name}", Patch(account.target, patch, account.version)


def _unreadable(snapshot: Snapshot, error: GlowplugError) -> Outcome:
    record = snapshot.accounts_record
    if not (
        isinstance(error, Forbidden) and (gone := set(record.value.names) - snapshot.settings.all_accounts)
    ):
        return from_error(_SUBJECT, error)
    fix = (
        "Put them back, and take them out of the ConfigMap before the RBAC; or leave their entries: "
        f"kubectl -n {snapshot.home} delete configmap {record.name}"
    )
    return failed(_SUBJECT, "NoGrant", f"{some(gone)} left serviceAccounts together with the grant", fix=fix)
