"""What the JSON and YAML readers share: the values that they give, and their errors."""

import json
from typing import Any

import msgspec

from glowplug.capabilities.catalogs.unpacking import limits

ValueAtLine = tuple[int, Any]
"""A line number for error messages, and a JSON value. It is a tuple because a catalog has very many."""

_encode_sorted = msgspec.json.Encoder(order="sorted").encode


class Malformed(Exception):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}")


class Oversized(Malformed):
    """The file passes a limit."""


def object_too_large(line: int) -> Oversized:
    return Oversized(line, f"an object is larger than {limits.show(limits.OBJECT_BYTES)}")


def exact_number(text: str) -> Any:
    """A number that is written out with the digits that it came with. A float would round them."""
    return msgspec.Raw(text.encode())


def schema_of(value: Any) -> str:
    """The `schema` of a catalog object, or "" if the value is no such object."""
    if not isinstance(value, dict):
        return ""
    schema = value.get("schema")
    return schema if isinstance(schema, str) else ""


def encode(value: Any) -> bytes:
    """Compact JSON with sorted keys, as catalogd writes it."""
    try:
        return _encode_sorted(value)
    except UnicodeEncodeError:
        # Half of a surrogate pair can only be written as an escape, which msgspec does not do.
        text = json.dumps(value, separators=(",", ":"), sort_keys=True, default=_exact_number_as_float)
        return text.encode()


def _exact_number_as_float(number: msgspec.Raw) -> float:
    return float(bytes(number))
