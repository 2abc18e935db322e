"""Reads concatenated JSON values, and writes one as a line of all.json."""

import json
import re
from collections.abc import Iterator
from typing import Any

import msgspec

from glowplug.capabilities.catalogs.unpacking import limits

_VALUE = re.compile(r"[^ \t\r\n]")
_LONGEST_TOKEN = 16  # An error this near the end of what has arrived may be a word or an escape cut in two.


class Malformed(Exception):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(f"line {line}: {cause}")


class Oversized(Malformed):
    def __init__(self, line: int, cause: str = "") -> None:
        super().__init__(line, cause or f"an object is larger than {limits.show(limits.OBJECT_BYTES)}")


def number(text: str) -> Any:
    """A number that is written out as it came: a float would round it."""
    return msgspec.Raw(text.encode())


def _refuse(word: str) -> None:
    raise ValueError(f"{word} is not a JSON value")


_decode = json.JSONDecoder(parse_float=number, parse_constant=_refuse).raw_decode
_decode_all = msgspec.json.Decoder(float_hook=number).decode_lines
_encode = msgspec.json.Encoder(order="sorted").encode


def encode(value: Any) -> bytes:
    """Compact, with sorted keys, as catalogd writes it."""
    try:
        return _encode(value)
    except UnicodeEncodeError:  # Half a surrogate pair can only be written as an escape.
        text = json.dumps(value, separators=(",", ":"), sort_keys=True, default=lambda raw: float(bytes(raw)))
        return text.encode()


def schema_of(value: Any) -> str:
    schema = value.get("schema") if isinstance(value, dict) else None
    return schema if isinstance(schema, str) else ""


def read_json(pieces: Iterator[str]) -> Iterator[tuple[int, Any]]:
    """Each value, with the line to name if it has no schema."""
    text, at, line, ended = "", 0, 1, False
    while True:
        start = found.start() if (found := _VALUE.search(text, at)) else len(text)
        line += text.count("\n", at, start)
        if found and (parsed := _parse(text, start, line, ended)):
            yield line, parsed[0]
            at = parsed[1]
            line += text.count("\n", start, at)
        elif ended:
            return
        elif len(text) - start > limits.OBJECT_BYTES:
            raise Oversized(line)
        else:
            text, ended = _extended(text[start:], pieces)
            objects, at = _whole_objects(text)
            yield from ((line, each) for each in objects)
            line += text.count("\n", 0, at)


def _whole_objects(text: str) -> tuple[list[Any], int]:
    """The fast way through all but the last object. A fault is left to the way that can name its line."""
    end = text.rfind("\n{") + 1
    try:
        objects = _decode_all(text[:end])
    except (msgspec.DecodeError, ValueError):
        return [], 0
    return (objects, end) if all(map(schema_of, objects)) else ([], 0)


def _parse(text: str, start: int, line: int, ended: bool) -> tuple[Any, int] | None:
    """None if the value may only be incomplete."""
    try:
        return _decode(text, start)
    except json.JSONDecodeError as error:
        if not ended and (error.msg.startswith("Unterminated") or len(text) - error.pos < _LONGEST_TOKEN):
            return None
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        cause = "the file ends too soon" if error.pos >= len(text) else cause[0].lower() + cause[1:]
        raise Malformed(line + text.count("\n", start, error.pos), f"not valid JSON: {cause}") from None
    except ValueError as error:
        raise Malformed(line, f"not valid JSON: {str(error)[:100]}") from None


def _extended(rest: str, pieces: Iterator[str]) -> tuple[str, bool]:
    """At least doubles the text, so that parsing a large value again and again stays linear."""
    held, size = [rest], len(rest)
    for piece in pieces:
        held.append(piece)
        size += len(piece)
        if size >= min(2 * len(rest), limits.OBJECT_BYTES + 1):
            return "".join(held), False
    return "".join(held), True
