"""Reads from a ResourceQuota's refusal whether a smaller pod would do better."""

import re
from contextlib import suppress

from glowplug.cluster.units import parse_millis

_REFUSAL = re.compile(r"exceeded quota: .*, requested: (\S+), used: (\S+), limited: (\S+)")
_PER_CONTAINER = re.compile(r"((requests|limits)\.)?(cpu|memory|ephemeral-storage)")
_FEWEST_CONTAINERS = 2  # The helper, and one image.


def is_exceeded(refusal: str) -> bool:
    return "exceeded quota" in refusal


def needs_smaller_pod(refusal: str, containers: int, has_waited: bool) -> bool:
    """Other pods may free the quota, so what they use counts only once the pod has waited for them."""
    match = _REFUSAL.search(refusal)
    if not match:
        return False
    requested, used, limited = map(_amounts, match.groups())

    is_too_large = False
    for resource, amount in requested.items():
        if not _PER_CONTAINER.fullmatch(resource):
            return False
        room = limited.get(resource, 0)
        if has_waited:
            room -= used.get(resource, 0)
        smallest_pod = amount * _FEWEST_CONTAINERS / containers
        if smallest_pod > room:
            return False
        is_too_large |= amount > room
    return is_too_large


def _amounts(text: str) -> dict[str, int]:
    """Reads "limits.memory=576Mi,pods=1"."""
    amounts = {}
    for pair in text.split(","):
        resource, _, quantity = pair.partition("=")
        with suppress(ValueError):
            amounts[resource] = parse_millis(quantity)
    return amounts
