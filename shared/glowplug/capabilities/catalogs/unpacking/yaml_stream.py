"""Reads YAML documents as JSON values, with the meaning that opm's parser gives each scalar.

It works on the parser's events: PyYAML's own loader is several times slower, turns dates into objects,
and has no bound on aliases or nesting.
"""

import math
import re
from collections.abc import Callable, Iterator
from typing import Any

import yaml

from glowplug.capabilities.catalogs.unpacking import limits
from glowplug.capabilities.catalogs.unpacking.json_stream import Malformed, Oversized, encode, number

_Loader: Any = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_MEANINGS = {"y yes on true": True, "n no off false": False, "~ null": None}
_WORDS: dict[str, Any] = {"": None} | {
    spelling: value
    for words, value in _MEANINGS.items()
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
}
_TYPED = {f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null")}
_NUMERIC = frozenset("+-.0123456789")
_JSON_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]{1,16}|0[oO][0-7]{1,22}|0[bB][01]{1,64}|[1-9][0-9]{0,19})")
_OCTAL = re.compile(r"[-+]?0[0-7]{0,22}")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")


class YamlReader:
    """For one catalog, whose files share the limit on aliases."""

    def __init__(self) -> None:
        self._expanded = 0
        self._anchors: dict[str, Any] = {}
        self._next: Callable[[], Any]

    def read(self, pieces: Iterator[str]) -> Iterator[tuple[int, Any]]:
        """Each document that is not empty, with the line that it starts on."""
        source = _Source(pieces)
        try:
            self._next = _Loader(source).get_event
            while event := self._next():
                if type(event) is yaml.DocumentStartEvent:
                    self._anchors, root = {}, self._next()
                    source.start(_line(root))
                    if (value := self._value(root, 0)) is not None:
                        yield _line(root), value
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else source.line
            raise Malformed(line, f"not valid YAML: {error.problem}") from None
        except yaml.YAMLError:
            raise Malformed(
                source.line, "not valid YAML: there is a control character from here on"
            ) from None

    def _value(self, event: Any, depth: int) -> Any:
        kind = type(event)
        if kind is yaml.ScalarEvent:
            value = event.value
            if event.tag in _TYPED if event.tag else not event.style:
                value = _WORDS.get(value, value) if value[:1] not in _NUMERIC else _number(event)
        elif kind is yaml.AliasEvent:
            return self._alias(event)
        elif depth >= limits.NESTING:
            raise Oversized(_line(event), f"values nest more than {limits.NESTING} deep")
        elif kind is yaml.MappingStartEvent:
            value = self._mapping(depth + 1)
        else:
            value = []
            while type(item := self._next()) is not yaml.SequenceEndEvent:
                value.append(self._value(item, depth + 1))
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _mapping(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        while type(event := self._next()) is not yaml.MappingEndEvent:
            is_scalar = type(event) is yaml.ScalarEvent
            key = event.value if is_scalar and not event.anchor else self._value(event, depth)
            if not isinstance(key, str):
                raise Malformed(_line(event), "a key must be text")
            value = self._value(self._next(), depth)
            if key != "<<" or not is_scalar or event.style:
                own[key] = value
                continue
            for source in value if isinstance(value, list) else [value]:
                if not isinstance(source, dict):
                    raise Malformed(_line(event), "<< needs a mapping to merge")
                merged = source | merged
        return merged | own if merged else own

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise Malformed(_line(event), f"*{event.anchor} names no anchor that has ended before it")
        value = self._anchors[event.anchor]
        self._expanded += len(encode(value))
        if self._expanded > limits.ALIAS_BYTES:
            raise Oversized(_line(event), f"aliases expand to more than {limits.show(limits.ALIAS_BYTES)}")
        return value


class _Source:
    """Feeds the parser, and stops it when one document grows too large."""

    def __init__(self, pieces: Iterator[str]) -> None:
        self._pieces = pieces
        self.start(1)

    def start(self, line: int) -> None:
        self.line, self._taken = line, 0

    def read(self, _: int) -> str:
        if self._taken > limits.OBJECT_BYTES:
            raise Oversized(self.line)
        piece = next(self._pieces, "")
        self._taken += len(piece)
        return piece


def _number(event: Any) -> Any:
    """The number that a plain scalar spells, or else its text: a date, a version, a time of day."""
    text: str = event.value
    digits = text.replace("_", "")
    if _OCTAL.fullmatch(digits):
        return int(digits, 8)
    if _INTEGER.fullmatch(digits):
        return int(digits, 0)
    if _FLOAT.fullmatch(digits) and math.isfinite(float(digits)):
        return number(digits) if _JSON_NUMBER.fullmatch(digits) else float(digits)
    if _NOT_FINITE.fullmatch(text):
        raise Malformed(_line(event), f"JSON has no number {text}; put it in quotes")
    return text


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1
