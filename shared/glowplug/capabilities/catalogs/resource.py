"""catalogd's Catalog object: what it asks for, and the status that it gets."""

from dataclasses import dataclass

from glowplug.capabilities.catalogs.state import State
from glowplug.clouds.stores import StoreRefused, StoreUnavailable
from glowplug.cluster.kinds import Json, Kind, ObjectRef
from glowplug.cluster.units import show_time
from glowplug.reconcile.actions import Action, Patch

KIND = Kind("catalogd.operatorframework.io", "v1alpha1", "Catalog", "catalogs", namespaced=False)

_CONDITION = "Unpacked"
_REASONS = {
    "Pending": "UnpackPending",
    "Unpacking": "Unpacking",
    "Unpacked": "UnpackSuccessful",
    "Failing": "UnpackFailed",
}
_STORE_FAULTS = (StoreRefused.reason, StoreUnavailable.reason)


@dataclass(frozen=True)
class Catalog:
    target: ObjectRef
    version: str
    generation: int
    type: str
    ref: str
    pull_secret: str
    status: Json
    deleting: bool = False
    finalizer: str = ""  # catalogd's. While it is there, the status is catalogd's too.

    @staticmethod
    def parse(body: Json) -> "Catalog":
        metadata, source = body["metadata"], (body.get("spec") or {}).get("source") or {}
        image = source.get("image") or {}
        return Catalog(
            ObjectRef.to(KIND, body),
            metadata["resourceVersion"],
            metadata.get("generation", 0),
            source.get("type", ""),
            image.get("ref", ""),
            image.get("pullSecret", ""),
            body.get("status") or {},
            "deletionTimestamp" in metadata,
            next(
                (name for name in metadata.get("finalizers") or () if name.startswith(f"{KIND.group}/")), ""
            ),
        )

    def report(self, state: State, now: float) -> list[Action]:
        """The action that makes its status tell of `state`, or none if it does."""
        is_unpacked = state.phase == "Unpacked"
        is_the_store = state.phase == "Failing" and state.failure and state.failure.reason in _STORE_FAULTS
        condition = {
            "type": _CONDITION,
            "status": str(is_unpacked),
            "reason": "FailedToStore" if is_the_store else _REASONS[state.phase],
            "message": state.message,
            "observedGeneration": self.generation,
        }
        old = next((c for c in self._conditions if c["type"] == _CONDITION), {})
        is_transition = old.get("status") != condition["status"]
        condition["lastTransitionTime"] = show_time(now) if is_transition else old["lastTransitionTime"]
        resolved = {"type": "image", "image": {"ref": state.wanted}} if is_unpacked else None
        return self._set(state.phase, resolved, [condition])

    def unreport(self) -> list[Action]:
        return self._set(None, None, [])

    @property
    def _conditions(self) -> list[Json]:
        return self.status.get("conditions") or []

    def _set(self, phase: str | None, resolved: Json | None, ours: list[Json]) -> list[Action]:
        conditions = [*(c for c in self._conditions if c["type"] != _CONDITION), *ours]
        status = {"phase": phase, "resolvedSource": resolved, "conditions": conditions or None}
        if self.finalizer or all((self.status.get(key) or None) == value for key, value in status.items()):
            return []
        if resolved:  # A merge would keep one that catalogd has left there.
            status["resolvedSource"] = resolved | {"image": resolved["image"] | {"pullSecret": None}}
        return [Patch(self.target, {"status": status}, self.version, "status")]
