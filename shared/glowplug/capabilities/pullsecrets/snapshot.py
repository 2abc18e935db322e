"""Everything that one pass has read. Where a read failed, the error takes the place of its result."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from glowplug.capabilities.pullsecrets.accounts import Account, PendingPod
from glowplug.capabilities.pullsecrets.grants import Grants
from glowplug.capabilities.pullsecrets.records import AccountNames, ServedHost
from glowplug.capabilities.pullsecrets.secret import ExistingSecret
from glowplug.capabilities.pullsecrets.settings import PullSecretSettings
from glowplug.capabilities.pullsecrets.token_provider import AnyProvider
from glowplug.errors import GlowplugError
from glowplug.reconcile.context import Mode
from glowplug.reconcile.records import Record

SecretsByNamespace = Mapping[str, ExistingSecret]


class ObservedRegistry(Struct, frozen=True):
    host: str
    record: Record[ServedHost]
    secrets: SecretsByNamespace | GlowplugError

    provider: AnyProvider | GlowplugError | None
    """None if no namespace should have this registry's Secret."""

    @property
    def subject(self) -> str:
        return f"registry/{self.host}"


class Snapshot(Struct, frozen=True):
    now: float
    own_namespace: str
    settings: PullSecretSettings
    grants: Grants
    registries: Sequence[ObservedRegistry]
    accounts_record: Record[AccountNames]
    accounts: Sequence[Account] | GlowplugError = ()

    pods_failing_to_pull: Sequence[PendingPod] | GlowplugError = ()
    """These are read only for status."""

    covers_all_namespaces: bool = True
    """False if the pass read only the namespaces that its triggers name."""

    mode: Mode = Mode.FULL

    def our_secrets(self, registry: ObservedRegistry) -> list[ExistingSecret]:
        """The Secrets that this Glowplug wrote, in the namespaces that should still have them."""
        if isinstance(registry.secrets, GlowplugError):
            return []
        wanted = self.grants.namespaces_for(registry.host)
        ours = []
        for namespace, existing in registry.secrets.items():
            if namespace in wanted and existing.belongs_to(self.own_namespace):
                ours.append(existing)
        return ours
