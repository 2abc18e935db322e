"""Turns bytes into JSON, within limits. No message here quotes its input, which may hold a Secret's value."""

import base64
import json
import string
import zlib
from urllib.parse import unquote_to_bytes

from pydantic_core import from_json

from glowplug.errors import GlowplugError

MAX_BYTES = 16 * 2**20  # For a body, and again for all that is decompressed from it.
MAX_DEPTH = 200  # For nested arrays and objects. This is the JSON parser's own limit.

# Parsed JSON takes many times the memory of its text. These limit that, for all layers of an event together.
MAX_VALUES = 750_000
MAX_OBJECTS = 200_000
MAX_DECODED_BYTES = 2 * MAX_BYTES

_GZIP_MAGIC = b"\x1f\x8b"
_FORM_PREFIX = b"payload="  # By default, GitHub sends a form with this one field.
_WHITESPACE = string.whitespace.encode()


class BadEvent(GlowplugError):
    """An event, or one part of it, that would be just as wrong if it were sent again."""

    reason = "BadEvent"


class UnknownEvent(BadEvent):
    reason = "UnknownEvent"


class TooLarge(BadEvent):
    reason = "EventTooLarge"


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise TooLarge(f"the body is larger than {MAX_BYTES >> 20} MiB")


def from_base64(text: str) -> bytes:
    """Reads either alphabet, with or without padding and line breaks, as Google's JSON allows."""
    try:
        unpadded = text.encode("ascii").translate(None, _WHITESPACE).rstrip(b"=")
        padding = b"=" * (-len(unpadded) % 4)
        return base64.b64decode(unpadded + padding, altchars=b"-_", validate=True)
    except ValueError:
        raise BadEvent("the data is not base64") from None


class Decoder:
    """Decodes all the layers of one event. They count towards the same limits."""

    def __init__(self) -> None:
        self._decompressed_bytes = 0
        self._decoded_bytes = 0
        self._values = 0
        self._objects = 0

    def decode(self, content: bytes | str) -> object:
        if isinstance(content, str):
            content = content.encode(errors="replace")
        check_size(len(content))
        if content.startswith(_GZIP_MAGIC):
            content = self._gunzip(content)
        if content.startswith(_FORM_PREFIX):
            content = _read_form(content)
        self._count(content)
        text = content.decode(json.detect_encoding(content), errors="replace")
        return _parse_json(text)

    def _count(self, content: bytes) -> None:
        """This runs before the parser, so it estimates the values by the characters that precede them."""
        self._decoded_bytes += len(content)
        if self._decoded_bytes > MAX_DECODED_BYTES:
            raise TooLarge(f"the event's layers add up to more than {MAX_DECODED_BYTES >> 20} MiB")
        self._values += content.count(b"{") + content.count(b"[") + content.count(b",")
        if self._values > MAX_VALUES:
            raise TooLarge(f"the event has more than {MAX_VALUES:,} JSON values")
        # Empty objects take little memory, and `managedFields` is full of them.
        self._objects += content.count(b"{") - content.count(b"{}")
        if self._objects > MAX_OBJECTS:
            raise TooLarge(f"the event has more than {MAX_OBJECTS:,} JSON objects")

    def _gunzip(self, content: bytes) -> bytes:
        stream = zlib.decompressobj(wbits=zlib.MAX_WBITS | 16)  # The 16 asks for gzip's framing.
        allowed = MAX_BYTES - self._decompressed_bytes
        try:
            plain = stream.decompress(content, max_length=allowed + 1)
        except zlib.error:
            raise BadEvent("the gzip data is corrupt") from None
        self._decompressed_bytes += min(len(plain), allowed)
        if len(plain) > allowed:
            raise TooLarge(f"the body decompresses to more than {MAX_BYTES >> 20} MiB")
        if not stream.eof:
            raise BadEvent("the gzip data is cut short")
        return plain


def _read_form(content: bytes) -> bytes:
    if content.count(b"%") > MAX_VALUES:
        raise TooLarge(f"the form has more than {MAX_VALUES:,} escapes")
    field = content.removeprefix(_FORM_PREFIX)
    return unquote_to_bytes(field.replace(b"+", b" "))


def _parse_json(text: str) -> object:
    """Reads one JSON value. For JSON Lines, such as an audit log file, it returns the list of lines."""
    if not text or text.isspace():
        raise UnknownEvent("the body is empty")
    try:
        return from_json(text)  # This is faster than json.loads, and it stops at MAX_DEPTH.
    except ValueError as error:
        cause = str(error)

    if cause.startswith("recursion limit"):
        raise TooLarge(f"the JSON is nested more than {MAX_DEPTH} levels deep")
    if not text.lstrip().startswith(("{", "[")):
        raise UnknownEvent(f"not JSON: {cause}")
    if cause.startswith("trailing characters"):
        if text.count("\n") > MAX_VALUES:
            raise TooLarge(f"the event has more than {MAX_VALUES:,} lines")
        lines = [line for line in text.split("\n") if line.strip()]
        if len(lines) > 1:
            return lines
    raise BadEvent(f"not JSON: {cause}")
