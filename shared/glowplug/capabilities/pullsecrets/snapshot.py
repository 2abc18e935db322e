"""All that a pass has read."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from glowplug.capabilities.pullsecrets.accounts import Account, WaitingPod
from glowplug.capabilities.pullsecrets.demand import Demand
from glowplug.capabilities.pullsecrets.records import AccountNames, ServedHost
from glowplug.capabilities.pullsecrets.secret import Held
from glowplug.capabilities.pullsecrets.settings import PullSecretSettings
from glowplug.capabilities.pullsecrets.tokens import Source
from glowplug.errors import GlowplugError
from glowplug.reconcile.records import Record


@dataclass(frozen=True)
class Host:
    """An error stands in the place of what could not be read."""

    name: str
    record: Record[ServedHost]
    secrets: Mapping[str, Held] | GlowplugError  # By namespace.
    source: Source | GlowplugError | None  # None if no namespace wants it.

    @property
    def subject(self) -> str:
        return f"registry/{self.name}"


@dataclass(frozen=True)
class Snapshot:
    now: float
    home: str  # Glowplug's namespace.
    settings: PullSecretSettings
    demand: Demand
    hosts: Sequence[Host]
    accounts_record: Record[AccountNames]
    accounts: Sequence[Account] | GlowplugError = ()
    pods: Sequence[WaitingPod] | GlowplugError = ()
    whole: bool = True  # It covers every namespace, and not just those that events named.
    brief: bool = False
    looking: bool = False  # It is read for status, and nothing is about to be renewed.

    def ours(self, host: Host) -> Iterator[Held]:
        """Our Secrets in the namespaces that want them."""
        if not isinstance(host.secrets, GlowplugError):
            wanting = self.demand.wanting(host.name)
            yield from (
                held for name, held in host.secrets.items() if name in wanting and held.belongs_to(self.home)
            )
