"""The one shape of every capability. RBAC, audit filters, status, doctor and uninstall derive from it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from glowplug.cluster.kinds import Json, Kind
from glowplug.config.common import Common
from glowplug.config.model import Settings
from glowplug.events.triggers import Change, Push
from glowplug.reconcile.context import Context
from glowplug.reconcile.demand import Demand
from glowplug.reconcile.metrics import Metric
from glowplug.reconcile.outcome import Outcome
from glowplug.reconcile.plan import Plan

S = TypeVar("S", bound=Settings)
W = TypeVar("W")

READ = ("get", "list", "watch")
WRITES = ("create", "update", "patch", "delete", "deletecollection")


@dataclass(frozen=True)
class Interest:
    """Writes that may matter under some configuration. All others are dropped without an API call."""

    kind: Kind
    verbs: tuple[str, ...] = WRITES
    name_contains: str = ""
    own_namespace: bool = False

    def covers(self, change: Change, namespace: str) -> bool:
        return (
            (change.group, change.resource) == (self.kind.group, self.kind.plural)
            and change.verb in self.verbs
            and (self.name_contains in change.name or change.verb == "deletecollection")
            and (not self.own_namespace or change.namespace == namespace)
        )


@dataclass(frozen=True)
class Permission:
    """`serve --watch` follows each interest as far as a right with the verb `watch` allows."""

    kind: Kind
    verbs: tuple[str, ...]
    namespace: str = ""  # Empty: the whole cluster.
    names: tuple[str, ...] = ()
    subresource: str = ""
    role: str = ""  # Puts it in a role apart, which stays when other settings no longer print it.

    @property
    def resource(self) -> str:
        return f"{self.kind.plural}/{self.subresource}" if self.subresource else self.kind.plural

    @property
    def rule(self) -> Json:
        rule = {"apiGroups": [self.kind.group], "resources": [self.resource], "verbs": list(self.verbs)}
        return rule | ({"resourceNames": list(self.names)} if self.names else {})


@dataclass(frozen=True)
class StatusRow:
    """One row of status: `ready` out of `total` make a bar."""

    name: str
    ready: int
    total: int
    detail: str = ""
    facts: Json = field(default_factory=dict)  # More, for `status --json`.


class Reconciler(ABC, Generic[S, W]):
    """S is its settings, and W its world: all that `plan` needs to know, as plain data, with the time."""

    name: str  # Its key in config.yaml.
    settings: type[S]
    interests: Sequence[Interest] = ()
    metrics: Sequence[Metric] = ()

    def concerns(self, settings: S, trigger: Push | Change) -> bool:
        """Whether a hint is worth a pass. A Change has passed `interests` already."""
        return isinstance(trigger, Change)

    @abstractmethod
    def permissions(self, settings: S, namespace: str) -> Iterable[Permission]:
        """What it needs, for teardown too, beyond the ConfigMaps of its own namespace."""

    def manifests(self, settings: S, common: Common, namespace: str) -> list[Json]:
        """Objects other than RBAC that `glowplug init` installs with it."""
        return []

    @abstractmethod
    def observe(self, ctx: Context, settings: S) -> W:
        """Reads, and changes nothing: status and dry runs call it too."""

    @abstractmethod
    def plan(self, snapshot: W) -> Plan:
        """Pure. It has no steps when nothing differs."""

    @abstractmethod
    def status(self, snapshot: W) -> list[StatusRow]:
        """Pure. Status shows the plan's outcomes below these rows."""

    @abstractmethod
    def teardown(self, ctx: Context) -> Plan:
        """Reads its records, and plans to remove what they name and then them.

        It is called again until its plan is empty, or holds only notices.
        """

    def checks(self, ctx: Context, settings: S) -> Iterable[Outcome]:
        """What `doctor` tries beyond the rights: one outcome a check, a failed one with its fix."""
        return ()

    def has_demands(self, settings: S) -> bool:
        """Whether it has image sets. If so, `warm` is on, and runs for this capability's hints too."""
        return False

    def demands(self, ctx: Context, settings: S) -> list[Demand]:
        """Raises if it cannot tell, and `warm` then keeps what it last got."""
        return []
