"""catalogd's Catalog objects: what they ask for, and the status that they get."""

from dataclasses import dataclass

from glowplug.capabilities.catalogs.state import State
from glowplug.clouds.stores import StoreRefused, StoreUnavailable
from glowplug.cluster.errors import NotFound
from glowplug.cluster.kinds import Json, Kind, ObjectRef
from glowplug.cluster.query import Query
from glowplug.cluster.units import show_time
from glowplug.reconcile.actions import Action, Patch
from glowplug.reconcile.context import Context

CATALOG_KIND = Kind("catalogd.operatorframework.io", "v1alpha1", "Catalog", "catalogs", namespaced=False)

_CONDITION_TYPE = "Unpacked"
_REASON_BY_PHASE = {
    "Pending": "UnpackPending",
    "Unpacking": "Unpacking",
    "Unpacked": "UnpackSuccessful",
    "Failing": "UnpackFailed",
}


@dataclass(frozen=True)
class CatalogObject:
    target: ObjectRef
    version: str
    generation: int
    source_type: str
    ref: str
    pull_secret: str
    status: Json
    deleting: bool = False

    catalogd_finalizer: str = ""
    """While catalogd's finalizer is on the object, the status belongs to catalogd."""

    @staticmethod
    def parse(body: Json) -> "CatalogObject":
        metadata = body["metadata"]
        spec = body.get("spec") or {}
        source = spec.get("source") or {}
        image = source.get("image") or {}
        return CatalogObject(
            target=ObjectRef.to(CATALOG_KIND, body),
            version=metadata["resourceVersion"],
            generation=metadata.get("generation", 0),
            source_type=source.get("type", ""),
            ref=image.get("ref", ""),
            pull_secret=image.get("pullSecret", ""),
            status=body.get("status") or {},
            deleting="deletionTimestamp" in metadata,
            catalogd_finalizer=_catalogd_finalizer(metadata),
        )

    def set_status(self, state: State, now: float) -> list[Action]:
        """The actions that make the status describe `state`. There are none if it does already."""
        is_unpacked = state.phase == "Unpacked"
        condition = {
            "type": _CONDITION_TYPE,
            "status": str(is_unpacked),
            "reason": _condition_reason(state),
            "message": state.message,
            "observedGeneration": self.generation,
            "lastTransitionTime": self._transition_time(str(is_unpacked), now),
        }
        resolved_source = None
        if is_unpacked:
            resolved_source = {"type": "image", "image": {"ref": state.wanted}}
        return self._patch_status(state.phase, resolved_source, [condition])

    def clear_status(self) -> list[Action]:
        return self._patch_status(phase=None, resolved_source=None, own_conditions=[])

    @property
    def _conditions(self) -> list[Json]:
        return self.status.get("conditions") or []

    def _transition_time(self, status: str, now: float) -> str:
        for condition in self._conditions:
            if condition["type"] == _CONDITION_TYPE and condition.get("status") == status:
                return str(condition["lastTransitionTime"])
        return show_time(now)

    def _patch_status(
        self,
        phase: str | None,
        resolved_source: Json | None,
        own_conditions: list[Json],
    ) -> list[Action]:
        if self.catalogd_finalizer:
            return []
        conditions = [condition for condition in self._conditions if condition["type"] != _CONDITION_TYPE]
        conditions += own_conditions
        status = {
            "phase": phase,
            "resolvedSource": resolved_source,
            "conditions": conditions or None,
        }
        if all((self.status.get(key) or None) == value for key, value in status.items()):
            return []
        if resolved_source:
            # A merge patch would keep a pull Secret that catalogd has left there.
            resolved_source["image"]["pullSecret"] = None
        return [Patch(self.target, {"status": status}, self.version, subresource="status")]


def read_catalog_objects(ctx: Context) -> list[CatalogObject]:
    """The objects that are not being deleted, by name. There are none if the CRD is not installed."""
    try:
        objects = ctx.informers.parsed(Query(CATALOG_KIND), CatalogObject.parse)
    except NotFound:
        return []
    remaining = [catalog for catalog in objects if not catalog.deleting]
    return sorted(remaining, key=lambda catalog: catalog.target.name)


def _catalogd_finalizer(metadata: Json) -> str:
    for finalizer in metadata.get("finalizers") or ():
        if finalizer.startswith(f"{CATALOG_KIND.group}/"):
            return str(finalizer)
    return ""


def _condition_reason(state: State) -> str:
    store_reasons = (StoreRefused.reason, StoreUnavailable.reason)
    if state.phase == "Failing" and state.failure and state.failure.reason in store_reasons:
        return "FailedToStore"
    return _REASON_BY_PHASE[state.phase]
