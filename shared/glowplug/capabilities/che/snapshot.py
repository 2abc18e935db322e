"""Everything that one pass has read."""

from collections.abc import Sequence

from msgspec import Struct

from glowplug.capabilities.che.managed_cluster import ManagedCluster
from glowplug.capabilities.che.native.secret_copies import PullSecret
from glowplug.capabilities.che.olm.namespace import OlmNamespace
from glowplug.capabilities.che.records import Original
from glowplug.capabilities.che.settings import CheSettings
from glowplug.errors import GlowplugError
from glowplug.reconcile.actions import Action
from glowplug.reconcile.records import Record

FailedActions = Sequence[tuple[Action, GlowplugError]]


class Snapshot(Struct, frozen=True):
    settings: CheSettings
    now: float
    paused: bool = False
    managed: Sequence[ManagedCluster] = ()

    olm_namespaces: Sequence[OlmNamespace] = ()

    olm_read_error: GlowplugError | None = None
    """In `native` mode: why what `olm` mode has left behind could not be read."""

    pull_secrets: Sequence[PullSecret] = ()

    unused_copies: Sequence[Record[Original]] = ()
    """The records of copied Secrets that no CheCluster needs any more."""

    failed_actions: FailedActions = ()
