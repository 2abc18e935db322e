"""The ClusterCatalog of OLM v1. Its clients find the content through the object's status."""

import math

from glowplug.capabilities.catalogs.objects.base import CatalogObject, Condition
from glowplug.capabilities.catalogs.settings import CatalogSettings
from glowplug.capabilities.catalogs.state import State
from glowplug.cluster.kinds import Json, Kind
from glowplug.cluster.units import show_time
from glowplug.reconcile.actions import Action

_NOT_SERVED: Json = {"resolvedSource": None, "urls": None, "lastUnpacked": None}


class ClusterCatalog(CatalogObject, frozen=True):
    KIND = Kind("olm.operatorframework.io", "v1", "ClusterCatalog", "clustercatalogs", namespaced=False)
    CONDITION_TYPES = ("Progressing", "Serving")

    @property
    def is_available(self) -> bool:
        return bool(self.spec.get("availabilityMode") != "Unavailable")

    @property
    def poll_seconds(self) -> float:
        minutes = self._image.get("pollIntervalMinutes")
        return 60.0 * minutes if minutes else math.inf

    def set_status(self, state: State, settings: CatalogSettings, now: float) -> list[Action]:
        if not settings.public_url:
            # Without an address we cannot say Serving. A URL from an earlier configuration no longer works.
            return self.clear_status() if self.status.get("urls") else []

        status = dict(_NOT_SERVED)
        if state.content:
            status["resolvedSource"] = {"type": "Image", "image": {"ref": state.content.image}}
            status["urls"] = {"base": f"{settings.public_url}/catalogs/{self.target.name}"}
            status["lastUnpacked"] = show_time(state.content.at)
        status["conditions"] = self._conditions_with(self._own_conditions(state), now)
        return [self._patch(status)] if self._needs_patch(status) else []

    def clear_status(self) -> list[Action]:
        status = {**_NOT_SERVED, "conditions": self._conditions_with([], now=0)}
        return [self._patch(status)] if self._needs_patch(status) else []

    def _own_conditions(self, state: State) -> list[Condition]:
        if self.is_available:
            return [_progressing(state), _serving(state)]
        message = "availabilityMode is Unavailable"
        return [
            Condition("Progressing", True, "Succeeded", message),
            Condition("Serving", False, "UserSpecifiedUnavailable", message),
        ]


def _progressing(state: State) -> Condition:
    if state.phase == "Unpacked":
        return Condition("Progressing", True, "Succeeded", state.message)
    if state.phase == "Failing" and state.final:
        return Condition("Progressing", False, "Blocked", state.message)
    return Condition("Progressing", True, "Retrying", state.message)


def _serving(state: State) -> Condition:
    if state.content:
        return Condition("Serving", True, "Available", f"serving {state.content.counts}")
    return Condition("Serving", False, "Unavailable", "nothing has been unpacked")
