"""All that the plan is made from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from glowplug.capabilities.catalogs.records import Trash
from glowplug.capabilities.catalogs.resource import Catalog
from glowplug.capabilities.catalogs.settings import CatalogSettings
from glowplug.capabilities.catalogs.state import Source, State
from glowplug.cluster.kinds import ObjectRef
from glowplug.config.common import Common
from glowplug.errors import GlowplugError
from glowplug.events.triggers import Push
from glowplug.reconcile.actions import Action
from glowplug.reconcile.jobs import Job, Pod
from glowplug.reconcile.outcome import Outcome
from glowplug.reconcile.records import Record


@dataclass(frozen=True)
class Running:
    """A catalog's Job."""

    job: Job
    pod: Pod | None = None
    refusal: str = ""  # Why it has no pod.
    log: str = ""  # Read only if the pod has failed.


@dataclass(frozen=True)
class Seen:
    """One catalog that is asked for."""

    name: str
    source: Source
    record: Record[State]
    catalog: Catalog | None = None
    resolved: str | GlowplugError = ""  # What the source names now; empty if nobody has asked.
    push: Push | None = None
    is_lost: bool = False  # Some of its content is missing from the store.
    running: Running | None = None
    job_refusal: GlowplugError | None = None  # Why the previous pass could not create its Job.
    is_refused: bool = False  # A write to its record, or an unpack, has been refused in this run.

    @property
    def subject(self) -> str:
        return subject(self.name)

    @property
    def about(self) -> ObjectRef | None:
        return self.catalog.target if self.catalog else None


@dataclass(frozen=True)
class Snapshot:
    now: float
    namespace: str
    settings: CatalogSettings
    common: Common
    trash: Record[Trash]
    catalogs: Sequence[Seen] = ()
    removed: Sequence[Record[State]] = ()  # Of catalogs that nothing asks for any more.
    dropped: Mapping[str, Catalog] = field(default_factory=dict)
    """Catalogs that were served until `objects` was turned off, by the name of their record."""
    strays: Sequence[Job] = ()
    blocked: Mapping[str, tuple[Catalog | None, GlowplugError]] = field(default_factory=dict)
    """Catalogs that can have no record, by subject."""
    unread: Sequence[Outcome] = ()
    user: int | None = None
    paused: bool = False
    brief: bool = False

    def unreport(self, record: Record[State]) -> list[Action]:
        """It goes before the write that makes the record forget its Catalog."""
        return self.dropped[record.name].unreport() if record.name in self.dropped else []


def subject(name: str) -> str:
    return f"catalog/{name}"
