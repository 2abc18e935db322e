"""Turns bytes into JSON, within limits. No message here quotes its input, which may hold a Secret's value."""

import base64
import json
import zlib
from urllib.parse import unquote_to_bytes

from pydantic_core import from_json

from glowplug.errors import GlowplugError

MAX_BYTES = 16 * 2**20  # For a body, and again for all that is decompressed from it.
MAX_DEPTH = 200  # For nested arrays and objects. This is the JSON parser's own limit.

_GZIP_MAGIC = b"\x1f\x8b"
_FORM_PREFIX = b"payload="  # By default, GitHub sends a form with this one field.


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
    unpadded = "".join(text.split()).rstrip("=")
    padding = "=" * (-len(unpadded) % 4)
    try:
        return base64.b64decode(unpadded + padding, altchars=b"-_", validate=True)
    except ValueError:
        raise BadEvent("the data is not base64") from None


class Decoder:
    """Decodes all the layers of one event. Together they may decompress to at most MAX_BYTES."""

    def __init__(self) -> None:
        self._bytes_left = MAX_BYTES

    def decode(self, content: bytes | str) -> object:
        if isinstance(content, str):
            content = content.encode(errors="replace")
        check_size(len(content))
        if content.startswith(_GZIP_MAGIC):
            content = self._gunzip(content)
        if content.startswith(_FORM_PREFIX):
            field = content.removeprefix(_FORM_PREFIX)
            content = unquote_to_bytes(field.replace(b"+", b" "))
        text = content.decode(json.detect_encoding(content), errors="replace")
        return _parse_json(text)

    def _gunzip(self, content: bytes) -> bytes:
        stream = zlib.decompressobj(wbits=zlib.MAX_WBITS | 16)  # The 16 asks for gzip's framing.
        try:
            plain = stream.decompress(content, max_length=self._bytes_left + 1)
        except zlib.error:
            raise BadEvent("the gzip data is corrupt") from None
        if len(plain) > self._bytes_left:
            self._bytes_left = 0
            raise TooLarge(f"the body decompresses to more than {MAX_BYTES >> 20} MiB")
        self._bytes_left -= len(plain)
        if not stream.eof:
            raise BadEvent("the gzip data is cut short")
        return plain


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
        lines = [line for line in text.split("\n") if line.strip()]
        if len(lines) > 1:
            return lines
    raise BadEvent(f"not JSON: {cause}")
