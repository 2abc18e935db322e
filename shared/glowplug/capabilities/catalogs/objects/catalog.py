"""The Catalog of catalogd's early releases."""

from glowplug.capabilities.catalogs.objects.base import CatalogObject, Condition
from glowplug.capabilities.catalogs.settings import CatalogSettings
from glowplug.capabilities.catalogs.state import State
from glowplug.clouds.stores import StoreRefused, StoreUnavailable
from glowplug.cluster.kinds import Json, Kind
from glowplug.reconcile.actions import Action

_REASON_BY_PHASE = {
    "Pending": "UnpackPending",
    "Unpacking": "Unpacking",
    "Unpacked": "UnpackSuccessful",
    "Failing": "UnpackFailed",
}


class Catalog(CatalogObject, frozen=True):
    KIND = Kind("catalogd.operatorframework.io", "v1alpha1", "Catalog", "catalogs", namespaced=False)
    CONDITION_TYPES = ("Unpacked",)

    @property
    def is_left_to_catalogd(self) -> bool:
        return bool(self.catalogd_finalizer)

    def set_status(self, state: State, settings: CatalogSettings, now: float) -> list[Action]:
        is_unpacked = state.phase == "Unpacked"
        condition = Condition("Unpacked", is_unpacked, _reason(state), state.message)
        status: Json = {
            "phase": state.phase,
            "resolvedSource": None,
            "conditions": self._conditions_with([condition], now),
        }
        if is_unpacked:
            status["resolvedSource"] = {"type": "image", "image": {"ref": state.wanted}}
        if not self._needs_patch(status):
            return []

        if is_unpacked:
            # A merge patch would keep a pull Secret that catalogd has left there.
            status["resolvedSource"]["image"]["pullSecret"] = None
        return [self._patch(status)]

    def clear_status(self) -> list[Action]:
        status = {
            "phase": None,
            "resolvedSource": None,
            "conditions": self._conditions_with([], now=0),
        }
        return [self._patch(status)] if self._needs_patch(status) else []


def _reason(state: State) -> str:
    store_reasons = (StoreRefused.reason, StoreUnavailable.reason)
    if state.phase == "Failing" and state.failure and state.failure.reason in store_reasons:
        return "FailedToStore"
    return _REASON_BY_PHASE[state.phase]
