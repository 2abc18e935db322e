"""Reads the cluster. AWS is never asked here."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

from glowplug.capabilities.pullsecrets import records
from glowplug.capabilities.pullsecrets.accounts import Account, WaitingPod
from glowplug.capabilities.pullsecrets.demand import Demand, Namespace, demand, is_host
from glowplug.capabilities.pullsecrets.secret import Held
from glowplug.capabilities.pullsecrets.settings import EVERY_ACCOUNT, PullSecretSettings, RegistryRule
from glowplug.capabilities.pullsecrets.snapshot import Host, Snapshot
from glowplug.capabilities.pullsecrets.tokens import Source, stored_keys
from glowplug.cluster.kinds import NAMESPACE, POD, SECRET, SERVICE_ACCOUNT, Json, ObjectRef
from glowplug.cluster.query import Query
from glowplug.errors import GlowplugError
from glowplug.events.triggers import Change
from glowplug.reconcile.context import Context, Mode

T = TypeVar("T")

_EVERYWHERE = ("",)
_MOST_NAMED = 20  # Beyond so many namespaces, one list of them all is quicker.


def observe(ctx: Context, settings: PullSecretSettings) -> Snapshot:
    scope = _scope(ctx)
    served = {record.value.host: record for record in records.HOST.read_all(ctx).values()}
    accounts_record = records.ACCOUNTS.read(ctx, records.ACCOUNTS_NAME)

    # Namespaces come last. Were they older than what is read here, a Secret that another invocation has just
    # made for a new label would look unwanted.
    secrets = {name: _secrets(ctx, scope, name) for name in sorted({*served, *settings.listed})}
    accounts = _accounts(ctx, scope, {*accounts_record.value.names, *settings.all_accounts})
    queries = [Query(NAMESPACE, name=name, metadata_only=True) for name in scope]
    wanted = demand(settings, _read(ctx, queries, Namespace.parse), ctx.namespace)
    if _takes_away(ctx.namespace, wanted, secrets, accounts):  # A watch's word may be older all the same.
        afresh = [found for query in queries for found in ctx.cluster.scan(query, Namespace.parse)[0]]
        wanted = demand(settings, afresh, ctx.namespace)

    hosts = []
    for name in sorted({*secrets, *wanted.granted}):
        source = _source_or_error(ctx, settings, name) if wanted.wanting(name) else None
        if name not in secrets:  # Anybody may invent labels, so one without keys costs no list.
            secrets[name] = _secrets(ctx, scope, name) if isinstance(source, Source) else {}
        record = served.get(name) or records.HOST.empty(ctx.namespace, records.host_record_name(name))
        hosts.append(Host(name, record, secrets[name], source))

    whole = scope == _EVERYWHERE
    looking = whole and not ctx.pending
    pods = _waiting_pods(ctx) if looking and settings.all_accounts else ()
    return Snapshot(
        ctx.clock(),
        ctx.namespace,
        settings,
        wanted,
        hosts,
        accounts_record,
        accounts,
        pods,
        whole,
        ctx.mode is Mode.QUICK,
        looking,
    )


def _scope(ctx: Context) -> tuple[str, ...]:
    """The namespaces that the hints point at."""
    names = set()
    for trigger in ctx.triggers:
        if not isinstance(trigger, Change):
            return _EVERYWHERE
        if trigger.resource == SECRET.plural and trigger.name and not is_host(trigger.name):
            return _EVERYWHERE  # Stored keys have changed.
        names.add(trigger.name if trigger.resource == NAMESPACE.plural else trigger.namespace)
    return _EVERYWHERE if "" in names or not 0 < len(names) <= _MOST_NAMED else tuple(sorted(names))


def _takes_away(
    home: str,
    wanted: Demand,
    secrets: Mapping[str, Mapping[str, Held] | GlowplugError],
    accounts: Sequence[Account] | GlowplugError,
) -> bool:
    """Whether a Secret of ours, or an entry for one, is in a namespace that seems not to want it."""
    given: dict[str, set[str]] = defaultdict(set)
    for host, found in secrets.items():
        if not isinstance(found, GlowplugError):
            given[host] |= {name for name, held in found.items() if held.belongs_to(home)}
    for account in () if isinstance(accounts, GlowplugError) else accounts:
        for host in account.added(home) or ():
            given[host].add(account.target.namespace)
    return any((names - wanted.wanting(host)) & wanted.namespaces for host, names in given.items())


def _read(ctx: Context, queries: Iterable[Query], parse: Callable[[Json], T]) -> list[T]:
    return [found for query in queries for found in ctx.informers.parsed(query, parse)]


def _secrets(ctx: Context, scope: Sequence[str], host: str) -> dict[str, Held] | GlowplugError:
    try:
        found = _read(ctx, (Query(SECRET, namespace, host) for namespace in scope), Held.parse)
    except GlowplugError as error:
        return error
    return {held.target.namespace: held for held in found}


def _accounts(ctx: Context, scope: Sequence[str], names: set[str]) -> list[Account] | GlowplugError:
    chosen = [""] if EVERY_ACCOUNT in names else sorted(names)
    try:
        return _read(
            ctx, (Query(SERVICE_ACCOUNT, where, name) for where in scope for name in chosen), Account.parse
        )
    except GlowplugError as error:
        return error


def _source_or_error(ctx: Context, settings: PullSecretSettings, host: str) -> Source | GlowplugError:
    rule = settings.listed.get(host) or RegistryRule(host=host)
    if rule.identity:
        return Source(rule)
    target = ObjectRef(SECRET, settings.credentials_namespace or ctx.namespace, settings.keys_name(host))
    try:
        return Source(rule, stored_keys(target, ctx.informers.get(SECRET, target.namespace, target.name)))
    except GlowplugError as error:
        return error


def _waiting_pods(ctx: Context) -> list[WaitingPod] | GlowplugError:
    try:
        pods, _ = ctx.cluster.scan(Query(POD, fields="status.phase=Pending"), WaitingPod.parse)
    except GlowplugError as error:
        return error
    return [pod for pod in pods if pod.hosts]
