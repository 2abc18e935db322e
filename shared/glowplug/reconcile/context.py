"""All that a capability is given for one pass."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from glowplug.cluster.client import Cluster
from glowplug.cluster.informer import Live
from glowplug.cluster.kinds import Json
from glowplug.config.common import Common
from glowplug.deadline import Deadline
from glowplug.errors import GlowplugError
from glowplug.events.triggers import Hint, Tick
from glowplug.registry.client import Registry

if TYPE_CHECKING:
    from glowplug.reconcile.actions import Action


@dataclass(frozen=True)
class ImageSet:
    """Images that another capability wants `warm` to keep on nodes."""

    name: str
    images: tuple[str, ...]
    nodes: str = ""  # A label selector.
    tolerations: tuple[Json, ...] = ()  # Nodes with other taints are left out.
    pull_secrets: tuple[str, ...] = ()  # In Glowplug's namespace.


@dataclass(frozen=True)
class Context:
    namespace: str
    common: Common
    cluster: Cluster
    live: Live  # Reads through this one wake a waiting pass when they change.
    registry: Registry
    clock: Callable[[], float]

    hints: Sequence[Hint] = (Tick(),)
    """All that this run was woken for. Without a Tick among them, a pass may look only where they point."""

    news: Sequence[Hint] = ()
    """The hints that no pass has dealt with. Ask a registry or a cloud only for these: status has none."""

    refused: Sequence[tuple["Action", GlowplugError]] = ()
    """The actions of the previous pass that failed, so that this one can record why and back off."""

    paused: bool = False  # Start no pull and no build.
    brief: bool = False  # A webhook is waiting: plan no slow action, but wait with `after=0` for `tick`.
    purge: bool = False  # On teardown, the user has asked that what lies outside the cluster goes too.
    image_sets: Callable[[], list[ImageSet]] = list
    memo: dict[Any, Any] = field(default_factory=dict)  # Scratch space that lasts from pass to pass.

    @property
    def deadline(self) -> Deadline:
        return self.cluster.deadline

    @property
    def everything(self) -> bool:
        return Tick() in self.hints
