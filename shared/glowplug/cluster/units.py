"""Quantities, durations and times, as Kubernetes writes them."""

import math
import re
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache

_QUANTITY = re.compile(r"(?P<number>\d+(?:\.\d+)?(?:[eE]\d{1,2})?) ?(?P<suffix>m|[kKMGTPE]i?|)B?")
_RESOURCE = re.compile(
    r"\+?(?P<number>(?:\d{1,30}\.?\d*|\.\d+)(?:[eE][+-]?\d{1,2})?)(?P<suffix>[num]|[kKMGTPE]i?|)"
)
_POWERS = {"n": -3, "u": -2, "m": -1, "": 0, "k": 1, "K": 1, "M": 2, "G": 3, "T": 4, "P": 5, "E": 6}

_DURATION = re.compile(r"(?:(?P<d>\d+)d)?(?:(?P<h>\d+)h)?(?:(?P<m>\d+)m)?(?:(?P<s>\d+(?:\.\d+)?)s?)?")
_SECONDS_IN = {"d": 86400, "h": 3600, "m": 60, "s": 1}


def parse_bytes(text: str) -> int:
    match = _QUANTITY.fullmatch(text.strip())
    if not match:
        raise ValueError(f"{text!r} is not a size, such as 500Mi or 20G")
    suffix = match["suffix"]
    base = 1024 if suffix.endswith("i") else 1000
    power = _POWERS[suffix.removesuffix("i")]
    return int(float(match["number"]) * base**power)


@lru_cache(maxsize=4096)
def parse_millis(text: str) -> int:
    """A resource quantity in thousandths, rounded up. This is exact, since a request may just fit a node."""
    match = _RESOURCE.fullmatch(text)
    if not match:
        raise ValueError(f"{text!r} is not a quantity, such as 500m or 2Gi")
    suffix = match["suffix"]
    base = Decimal(1024 if suffix.endswith("i") else 1000)
    power = _POWERS[suffix.removesuffix("i")]
    return math.ceil(Decimal(match["number"]) * base**power * 1000)


def show_bytes(size: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        # From 999.5 on, three digits would round to 1000.
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:.3g} TB"


def parse_duration(text: str) -> float:
    """Returns seconds. A number without a unit counts as seconds."""
    match = _DURATION.fullmatch(text.replace(" ", ""))
    if not match or not text.strip():
        raise ValueError(f"{text!r} is not a duration, such as 90s, 10m or 1h30m")
    seconds = 0.0
    for unit, length in _SECONDS_IN.items():
        seconds += float(match[unit] or 0) * length
    return seconds


def show_duration(seconds: float) -> str:
    """Uses the largest unit that fits at least twice, as in 90s, 2m and 47h."""
    for unit in ("d", "h", "m"):
        count = seconds // _SECONDS_IN[unit]
        if count >= 2:
            return f"{count:.0f}{unit}"
    return f"{max(seconds, 0):.0f}s"


def show_seconds(seconds: float) -> str:
    """For a measured time, where tenths matter: 0.8 s, 95 s, 41 min or 3.2 h."""
    if seconds < 120:
        return f"{round(seconds, 1):.3g} s"
    if seconds < 2 * 3600:
        return f"{round(seconds / 60, 1):.3g} min"
    return f"{seconds / 3600:,.1f} h"


def parse_time(text: str | None) -> float:
    """Returns epoch seconds, or 0 for a time that is not set."""
    if not text:
        return 0.0
    return datetime.fromisoformat(text).timestamp()


def show_time(seconds: float) -> str:
    moment = datetime.fromtimestamp(seconds, UTC)
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")
