"""`pullSecrets`: the events that it cares about, and the rights that it needs."""

from collections.abc import Iterator

from glowplug.capabilities.pullsecrets.checks import checks
from glowplug.capabilities.pullsecrets.demand import is_host
from glowplug.capabilities.pullsecrets.metrics import CREATED, EXPIRY, RENEWALS
from glowplug.capabilities.pullsecrets.observe import observe
from glowplug.capabilities.pullsecrets.plan import plan
from glowplug.capabilities.pullsecrets.records import NAME
from glowplug.capabilities.pullsecrets.settings import EVERY_ACCOUNT, PullSecretSettings
from glowplug.capabilities.pullsecrets.snapshot import Snapshot
from glowplug.capabilities.pullsecrets.status import status
from glowplug.capabilities.pullsecrets.teardown import teardown
from glowplug.cluster.kinds import NAMESPACE, POD, SECRET, SERVICE_ACCOUNT
from glowplug.events.triggers import Change, Push
from glowplug.reconcile.reconciler import Interest, Permission, Reconciler

_MADE_OR_CHANGED = ("create", "update", "patch")


class PullSecrets(Reconciler[PullSecretSettings, Snapshot]):
    name = NAME
    settings = PullSecretSettings
    metrics = (CREATED, RENEWALS, EXPIRY)
    interests = (
        Interest(NAMESPACE, _MADE_OR_CHANGED),
        Interest(SERVICE_ACCOUNT, _MADE_OR_CHANGED),
        # Every private host has the first, and both public ones the second. "ecr" is in every "secret".
        Interest(SECRET, name_contains=".dkr"),
        Interest(SECRET, name_contains=".aws"),
    )

    observe = staticmethod(observe)
    plan = staticmethod(plan)
    status = staticmethod(status)
    teardown = staticmethod(teardown)
    checks = staticmethod(checks)

    def concerns(self, settings: PullSecretSettings, trigger: Push | Change) -> bool:
        if not isinstance(trigger, Change):
            return False
        if trigger.resource == SERVICE_ACCOUNT.plural:
            return not settings.all_accounts.isdisjoint((trigger.name, EVERY_ACCOUNT))
        if trigger.resource == SECRET.plural and trigger.name:
            host = trigger.name.removeprefix(settings.keys_name(""))
            return host in settings.listed or (settings.serves_any_label and is_host(host))
        return True

    def permissions(self, settings: PullSecretSettings, namespace: str) -> Iterator[Permission]:
        yield Permission(NAMESPACE, ("list", "watch"))
        write = ("list", "watch", "create", "patch", "delete")
        if settings.serves_any_label:
            yield Permission(SECRET, write)
        elif settings.listed:
            yield Permission(SECRET, write, names=tuple(settings.listed))
            if keys := tuple(
                settings.keys_name(host) for host, rule in settings.listed.items() if not rule.identity
            ):
                yield Permission(SECRET, ("list", "watch"), settings.credentials_namespace or namespace, keys)
        if accounts := settings.all_accounts:
            names = () if EVERY_ACCOUNT in accounts else tuple(sorted(accounts))
            yield Permission(SERVICE_ACCOUNT, ("list", "watch", "patch"), names=names)
            yield Permission(POD, ("list",))


RECONCILER = PullSecrets()
