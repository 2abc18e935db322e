"""The reconciler of `pullSecrets`: the changes that trigger it, and the permissions that it needs."""

from collections.abc import Iterator

from glowplug.capabilities.pullsecrets.checks import checks
from glowplug.capabilities.pullsecrets.metrics import CREATED, EXPIRY, RENEWALS
from glowplug.capabilities.pullsecrets.observe import observe
from glowplug.capabilities.pullsecrets.plan import plan
from glowplug.capabilities.pullsecrets.records import NAME
from glowplug.capabilities.pullsecrets.registry_rule import EVERY_ACCOUNT
from glowplug.capabilities.pullsecrets.settings import PullSecretSettings
from glowplug.capabilities.pullsecrets.snapshot import Snapshot
from glowplug.capabilities.pullsecrets.status import status
from glowplug.capabilities.pullsecrets.teardown import teardown
from glowplug.capabilities.pullsecrets.token_provider import all_providers
from glowplug.cluster.kinds import NAMESPACE, POD, SECRET, SERVICE_ACCOUNT
from glowplug.events.triggers import Change, Push
from glowplug.reconcile.reconciler import Interest, Permission, Reconciler

_CREATED_OR_CHANGED = ("create", "update", "patch")
_LIST_AND_WATCH = ("list", "watch")
_MANAGE = (*_LIST_AND_WATCH, "create", "patch", "delete")


class PullSecrets(Reconciler[PullSecretSettings, Snapshot]):
    name = NAME
    settings = PullSecretSettings
    metrics = (CREATED, RENEWALS, EXPIRY)

    observe = staticmethod(observe)
    plan = staticmethod(plan)
    status = staticmethod(status)
    teardown = staticmethod(teardown)
    checks = staticmethod(checks)

    def __init__(self) -> None:
        interests = [
            Interest(NAMESPACE, _CREATED_OR_CHANGED),
            Interest(SERVICE_ACCOUNT, _CREATED_OR_CHANGED),
        ]
        for provider in all_providers():
            for fragment in provider.host_fragments:
                interests.append(Interest(SECRET, name_contains=fragment))
        self.interests = tuple(interests)

    def concerns(self, settings: PullSecretSettings, trigger: Push | Change) -> bool:
        if not isinstance(trigger, Change):
            return False
        if trigger.resource == SERVICE_ACCOUNT.plural:
            accounts = settings.all_accounts
            return trigger.name in accounts or EVERY_ACCOUNT in accounts
        if trigger.resource == SECRET.plural and trigger.name:
            # The Secret is either a host's pull Secret or its stored keys.
            host = trigger.name.removeprefix(settings.stored_keys_name(""))
            return host in settings.listed or settings.serves_unlisted(host)
        return True

    def permissions(self, settings: PullSecretSettings, namespace: str) -> Iterator[Permission]:
        yield Permission(NAMESPACE, _LIST_AND_WATCH)
        yield from _secret_permissions(settings, namespace)
        yield from _account_permissions(settings)


def _secret_permissions(settings: PullSecretSettings, own_namespace: str) -> Iterator[Permission]:
    if settings.serves_any_label:
        # RBAC cannot match names by a pattern, so this has to cover every Secret.
        yield Permission(SECRET, _MANAGE)
        return
    if settings.listed:
        yield Permission(SECRET, _MANAGE, names=tuple(settings.listed))

    key_names = []
    for host, rule in settings.listed.items():
        if rule.needs_stored_keys:
            key_names.append(settings.stored_keys_name(host))
    if key_names:
        namespace = settings.credentials_namespace or own_namespace
        yield Permission(SECRET, _LIST_AND_WATCH, namespace, tuple(key_names))


def _account_permissions(settings: PullSecretSettings) -> Iterator[Permission]:
    accounts = settings.all_accounts
    if not accounts:
        return
    names = () if EVERY_ACCOUNT in accounts else tuple(sorted(accounts))
    yield Permission(SERVICE_ACCOUNT, (*_LIST_AND_WATCH, "patch"), names=names)
    # Status names the pods that were created before their ServiceAccount had the Secret.
    yield Permission(POD, ("list",))


RECONCILER = PullSecrets()
