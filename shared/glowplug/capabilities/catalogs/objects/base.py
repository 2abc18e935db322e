"""What a Catalog and a ClusterCatalog have in common."""

from abc import abstractmethod
from collections.abc import Collection
from typing import ClassVar, Self

from msgspec import Struct

from glowplug.capabilities.catalogs.settings import CatalogSettings
from glowplug.capabilities.catalogs.state import State
from glowplug.cluster.kinds import Json, Kind, ObjectRef
from glowplug.cluster.units import show_time
from glowplug.reconcile.actions import Action, Patch


class Condition(Struct, frozen=True):
    type: str
    status: bool
    reason: str
    message: str


class CatalogObject(Struct, frozen=True):
    KIND: ClassVar[Kind]

    CONDITION_TYPES: ClassVar[Collection[str]]
    """The conditions that we write. Any others are kept as they are."""

    target: ObjectRef
    version: str
    generation: int
    spec: Json
    status: Json
    deleting: bool = False

    catalogd_finalizer: str = ""
    """While catalogd's finalizer is on the object, the status belongs to catalogd."""

    @classmethod
    def parse(cls, body: Json) -> Self:
        metadata = body["metadata"]
        finalizers = metadata.get("finalizers") or ()
        catalogd_finalizers = [name for name in finalizers if name.startswith(f"{cls.KIND.group}/")]
        return cls(
            target=ObjectRef.to(cls.KIND, body),
            version=metadata["resourceVersion"],
            generation=metadata.get("generation", 0),
            spec=body.get("spec") or {},
            status=body.get("status") or {},
            deleting="deletionTimestamp" in metadata,
            catalogd_finalizer=catalogd_finalizers[0] if catalogd_finalizers else "",
        )

    @property
    def source_type(self) -> str:
        source = self.spec.get("source") or {}
        return str(source.get("type", ""))

    @property
    def ref(self) -> str:
        return str(self._image.get("ref", ""))

    @property
    def pull_secret(self) -> str:
        return str(self._image.get("pullSecret", ""))

    @property
    def is_available(self) -> bool:
        """An object that is not available is treated as if it did not exist."""
        return True

    @property
    def is_left_to_catalogd(self) -> bool:
        """Whether we must not even unpack it."""
        return False

    @property
    def poll_seconds(self) -> float | None:
        """How often its tag is checked, or None if the object has no say in that."""
        return None

    @abstractmethod
    def set_status(self, state: State, settings: CatalogSettings, now: float) -> list[Action]:
        """The actions that make the status describe `state`. There are none if it does already."""

    @abstractmethod
    def clear_status(self) -> list[Action]:
        """The actions that remove all that `set_status` writes."""

    @property
    def _image(self) -> Json:
        source = self.spec.get("source") or {}
        return source.get("image") or {}

    def _conditions_with(self, own: list[Condition], now: float) -> list[Json] | None:
        """The object's conditions, with `own` in place of those that we wrote before."""
        current = self.status.get("conditions") or []
        conditions = [condition for condition in current if condition["type"] not in self.CONDITION_TYPES]
        for condition in own:
            conditions.append(
                {
                    "type": condition.type,
                    "status": str(condition.status),
                    "reason": condition.reason,
                    "message": condition.message,
                    "observedGeneration": self.generation,
                    "lastTransitionTime": _transition_time(condition, current, now),
                }
            )
        return conditions or None

    def _needs_patch(self, status: Json) -> bool:
        if self.catalogd_finalizer:
            return False
        return any((self.status.get(key) or None) != value for key, value in status.items())

    def _patch(self, status: Json) -> Action:
        return Patch(self.target, {"status": status}, self.version, subresource="status")


def _transition_time(condition: Condition, current: list[Json], now: float) -> str:
    for old in current:
        if old["type"] == condition.type and old.get("status") == str(condition.status):
            return str(old["lastTransitionTime"])
    return show_time(now)
