"""Reads fields from JSON that may have any shape. A field that is missing or of another type is empty."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

Json = Mapping[str, Any]

_YEAR_5000 = 1e11


def value_at(value: object, *path: str) -> Any:
    for key in path:
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def text_at(value: object, *path: str) -> str:
    found = value_at(value, *path)
    return found if isinstance(found, str) else ""


def object_at(value: object, *path: str) -> Json:
    found = value_at(value, *path)
    return found if isinstance(found, dict) else {}


def list_at(value: object, *path: str) -> list[Any]:
    found = value_at(value, *path)
    return found if isinstance(found, list) else []


def time_at(value: object, *path: str) -> float:
    """Reads an RFC 3339 time or a number of seconds. Returns epoch seconds, or 0 for anything else."""
    found = value_at(value, *path)
    if isinstance(found, str):
        found = _parse_time(found)
    if isinstance(found, int | float) and 0 < found < _YEAR_5000:
        return float(found)
    return 0.0


def cloud_event_type(event: Json) -> str:
    """The type of a CloudEvent, or "" for any other JSON."""
    if "specversion" not in event:
        return ""
    return text_at(event, "type")


def _parse_time(text: str) -> float:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return 0.0
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=UTC)
    return moment.timestamp()
