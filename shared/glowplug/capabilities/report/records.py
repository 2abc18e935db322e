"""What `report` stores. These classes are the stored JSON. A default is left out, so it must never change."""

from msgspec import Struct, field

from glowplug.reconcile.records import RecordType

NAME = "report"
HISTORY_NAME = "glowplug-report"


class Subtotal(Struct, omit_defaults=True):
    """The cold starts of one image, workload or node pool."""

    cold_starts: int = 0
    seconds_waited: float = 0.0


class Totals(Struct, omit_defaults=True):
    """Glowplug's own pods count only towards `bytes_warmed`."""

    starts: int = 0
    restarts: int = 0
    cold_starts: int = 0

    estimated_starts: int = 0
    """Those that are called cold or warm only because of the time that they took."""

    seconds_waited: float = 0.0
    seconds_saved: float = 0.0
    bytes_pulled: int = 0
    bytes_warmed: int = 0

    waits: dict[float, int] = field(default_factory=dict)
    """How many cold starts waited that many seconds, rounded to two digits."""

    images: dict[str, Subtotal] = field(default_factory=dict)
    workloads: dict[str, Subtotal] = field(default_factory=dict)
    pools: dict[str, Subtotal] = field(default_factory=dict)


class Period(Struct, frozen=True, omit_defaults=True):
    """One hour or one day, by UTC."""

    start: int
    end: int
    totals: Totals


class History(Struct, frozen=True, omit_defaults=True):
    """The totals and the list of what they include are one record. So no crash or race can separate them."""

    began: float = 0.0
    """Nothing before this time is included."""

    periods: tuple[Period, ...] = ()
    """Oldest first."""

    counted: str = ""
    """The included Events that still exist, joined by spaces. Each is a fingerprint, or fingerprint:count."""

    counted_until: float = 0.0
    """All starts before this time are included, whether or not `counted` has room for their Events."""

    warmed: dict[str, float] = field(default_factory=dict)
    """The seconds of Glowplug's pulls that no pod has used yet, by a fingerprint of node and image."""


HISTORY = RecordType(NAME, "history", History)
