"""Gives a pod the least resources that its namespace's LimitRanges accept."""

import math
from collections.abc import Mapping, Sequence

from msgspec import Struct

from glowplug.cluster.kinds import LIMIT_RANGE, Json
from glowplug.cluster.query import Query
from glowplug.cluster.units import parse_millis
from glowplug.reconcile.context import Context
from glowplug.reconcile.optional import read_if_allowed
from glowplug.reconcile.reconciler import Permission

# A ratio needs a limit. These are used where neither the pod nor the LimitRange has one.
_LIMITS_FOR_A_RATIO = {"cpu": "100m", "memory": "64Mi", "ephemeral-storage": "64Mi"}


class Bounds(Struct, frozen=True):
    """What one LimitRange asks for one resource. Amounts are in thousandths, and 0 means that none is set."""

    resource: str
    minimum: int = 0
    maximum: int = 0
    default_limit: int = 0
    most_limit_per_request: float = 0

    is_for_pod: bool = False
    """Otherwise it is for each container."""


# Without requests, GKE Autopilot gives each container half a CPU and 1 GiB of disk, and allows a pod 10 GiB.
AUTOPILOT = (
    Bounds("cpu", parse_millis("10m")),
    Bounds("memory", parse_millis("32Mi")),
    Bounds("ephemeral-storage", parse_millis("16Mi")),
)


def permission(namespace: str) -> Permission:
    return Permission(LIMIT_RANGE, ("list", "watch"), namespace, optional=True)


def read_bounds(ctx: Context) -> list[Bounds]:
    found = []
    for bounds in read_if_allowed(ctx, Query(LIMIT_RANGE, ctx.namespace), parse):
        found += bounds
    return found


def parse(limit_range: Json) -> list[Bounds]:
    found = []
    for item in limit_range["spec"].get("limits") or ():
        for resource in _LIMITS_FOR_A_RATIO:
            minimum = _amount(item.get("min"), resource)
            maximum = _amount(item.get("max"), resource)
            if item["type"] == "Pod":
                bounds = Bounds(resource, minimum, maximum, is_for_pod=True)
            elif item["type"] == "Container":
                bounds = Bounds(
                    resource,
                    minimum,
                    maximum,
                    default_limit=_amount(item.get("default"), resource),
                    most_limit_per_request=_amount(item.get("maxLimitRequestRatio"), resource) / 1000,
                )
            else:
                continue
            if bounds.minimum or bounds.maximum or bounds.default_limit or bounds.most_limit_per_request:
                found.append(bounds)
    return found


def fit(pod_spec: Json, all_bounds: Sequence[Bounds]) -> None:
    """Changes the containers' resources in place."""
    containers = pod_spec["containers"]
    for resource in _LIMITS_FOR_A_RATIO:
        its_bounds = [
            _per_container(each, len(containers)) for each in all_bounds if each.resource == resource
        ]
        if not its_bounds:
            continue
        # A default that the LimitRange gives comes before a share of the pod's maximum.
        its_bounds.sort(key=lambda bounds: bounds.is_for_pod)
        for container in [*pod_spec.get("initContainers", ()), *containers]:
            container["resources"] = _fitted(container.get("resources", {}), resource, its_bounds)


def _per_container(bounds: Bounds, containers: int) -> Bounds:
    """A pod's maximum needs a limit on each container. One that has none gets an equal share."""
    if not bounds.is_for_pod:
        return bounds
    minimum = math.ceil(bounds.minimum / containers)
    share = bounds.maximum // containers
    if bounds.resource != "cpu":
        share -= share % 1000  # Whole bytes, so that rounding up cannot pass the maximum.
    return Bounds(bounds.resource, minimum, default_limit=share, is_for_pod=True)


def _fitted(resources: Json, resource: str, all_bounds: Sequence[Bounds]) -> Json:
    requests = dict(resources.get("requests", {}))
    limits = dict(resources.get("limits", {}))
    limit = _amount(limits, resource)
    request = _amount(limits | requests, resource)

    for bounds in all_bounds:
        limit = limit or bounds.default_limit
        if bounds.maximum:
            limit = min(limit, bounds.maximum)
    for bounds in all_bounds:
        request = max(request, bounds.minimum)
        if bounds.most_limit_per_request:
            limit = limit or parse_millis(_LIMITS_FOR_A_RATIO[resource])
            request = max(request, math.ceil(limit / bounds.most_limit_per_request))

    requests[resource] = _quantity(resource, request)
    if limit:
        limits[resource] = _quantity(resource, max(limit, request))
    return resources | {"requests": requests, "limits": limits}


def _amount(quantities: Mapping[str, object] | None, resource: str) -> int:
    return parse_millis(str((quantities or {}).get(resource, 0)))


def _quantity(resource: str, millis: int) -> str:
    if resource == "cpu":
        return f"{millis}m"
    return str(math.ceil(millis / 1000))
