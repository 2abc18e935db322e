"""A Demand is warming's only input: these images, on those nodes, pulled with this login."""

from dataclasses import dataclass, field

from glowplug.cluster.kinds import Json
from glowplug.cluster.selectors import Selector


@dataclass(frozen=True)
class Placement:
    """The nodes that the images belong on."""

    nodes: Selector = field(default_factory=Selector)

    tolerations: tuple[Json, ...] | None = None
    """A node with any other taint is left out. With None, taints do not matter."""


@dataclass(frozen=True)
class Credentials:
    """The logins for one Demand's images. They are never tried for another Demand's."""

    pull_secrets: tuple[str, ...] = ()
    """The names of Secrets in Glowplug's namespace."""

    are_pending: bool = False
    """Another reconciler is about to write one of these Secrets, so a pull that started now would fail."""


@dataclass(frozen=True)
class Demand:
    owner: str
    """Names the Demand in status and in its Jobs."""

    images: tuple[str, ...]
    """The most important comes first, which matters when not all of them fit on a node."""

    placement: Placement = Placement()
    credentials: Credentials = Credentials()
