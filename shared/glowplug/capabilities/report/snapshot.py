"""All that a pass of `report` has observed."""

from collections.abc import Mapping, Sequence

from msgspec import Struct, field

from glowplug.capabilities.report.records import History
from glowplug.reconcile.records import Record
from glowplug.reconcile.starts.classify import Start
from glowplug.reconcile.starts.events import PulledEvent


class Snapshot(Struct, frozen=True):
    now: float
    history: Record[History]

    events: Sequence[PulledEvent] = ()
    """All that exist. Only a pass that may write reads them."""

    new_starts: Sequence[Start] = ()
    """Those that the history lacks, oldest first."""

    pools: Mapping[str, str] = field(default_factory=dict)
    """By node."""
