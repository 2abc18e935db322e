"""What one pass has observed. The plan is made from this alone."""

from collections.abc import Mapping, Sequence

from msgspec import Struct, field

from glowplug.capabilities.catalogs.objects.base import CatalogObject
from glowplug.capabilities.catalogs.records import Trash
from glowplug.capabilities.catalogs.settings import CatalogSettings
from glowplug.capabilities.catalogs.state import Source, State
from glowplug.cluster.kinds import ObjectRef
from glowplug.config.common import Common
from glowplug.errors import GlowplugError
from glowplug.events.triggers import Push
from glowplug.reconcile.actions import Action
from glowplug.reconcile.context import Mode
from glowplug.reconcile.jobs import Job, Pod
from glowplug.reconcile.limit_ranges import Bounds
from glowplug.reconcile.outcome import Outcome
from glowplug.reconcile.records import Record


class ObservedJob(Struct, frozen=True):
    job: Job
    pod: Pod | None = None

    pod_refusal: str = ""
    """Why admission or a quota has refused the Job's pod."""

    log: str = ""
    """The end of the pod's log. It is read only if the pod has failed."""


class ObservedCatalog(Struct, frozen=True):
    """One catalog that is asked for, and what is known about it."""

    name: str
    source: Source
    record: Record[State]
    owner: CatalogObject | None = None

    resolved_image: str = ""
    """The image, by digest, that the source names now. It is empty if the registry was not asked."""

    source_error: GlowplugError | None = None
    """Why the source is invalid, or could not be resolved."""

    store_error: GlowplugError | None = None
    """Why the content could not be checked."""

    is_content_lost: bool = False
    """Its all.json is gone from the store."""

    is_content_incomplete: bool = False
    """Its all.json is there, but the folder holds less than was written to it."""

    push: Push | None = None
    """The latest push of its tag. It is set only for a catalog that a Job fetches."""

    job: ObservedJob | None = None

    job_refusal: GlowplugError | None = None
    """Why the previous pass could not create its Job."""

    was_refused: bool = False
    """In this invocation, an unpack or a write to its record has failed for a cause that will not pass."""

    @property
    def subject(self) -> str:
        return subject_for(self.name)

    @property
    def owner_ref(self) -> ObjectRef | None:
        return self.owner.target if self.owner else None

    @property
    def poll_seconds(self) -> float | None:
        """How often its object wants the tag checked, or None if that is up to us."""
        return self.owner.poll_seconds if self.owner else None


class BlockedCatalog(Struct, frozen=True):
    """A catalog that is asked for, but that cannot have a record."""

    name: str
    error: GlowplugError

    owner: CatalogObject | None
    """The object whose status should show the error."""


class Snapshot(Struct, frozen=True):
    now: float
    namespace: str
    settings: CatalogSettings
    common: Common
    trash: Record[Trash]
    catalogs: Sequence[ObservedCatalog] = ()
    blocked: Sequence[BlockedCatalog] = ()

    unavailable: Sequence[CatalogObject] = ()
    """The objects that ask not to be served."""

    removed: Sequence[Record[State]] = ()
    """The records of catalogs that nothing asks for any more."""

    former_owners: Mapping[str, CatalogObject] = field(default_factory=dict)
    """The objects that were served until their kind was turned off, by the name of their record."""

    orphans: Sequence[Job] = ()
    """The Jobs that no catalog needs."""

    read_errors: Sequence[Outcome] = ()

    user: int | None = None
    """The user that a Job's pod runs as."""

    bounds: Sequence[Bounds] = ()
    """What LimitRanges ask of that pod."""

    paused: bool = False
    mode: Mode = Mode.FULL

    @property
    def allows_slow_actions(self) -> bool:
        return self.mode is not Mode.QUICK

    def clear_former_owner(self, record: Record[State]) -> list[Action]:
        """These actions must run before the write that makes the record forget its object."""
        owner = self.former_owners.get(record.name)
        return owner.clear_status() if owner else []


def subject_for(name: str) -> str:
    return f"catalog/{name}"
