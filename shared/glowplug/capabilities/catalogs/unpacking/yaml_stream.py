"""Reads YAML documents as JSON values.

It works on the parser's events. PyYAML's own loader is several times slower, turns dates into objects, and
has no limit on aliases or nesting.
"""

from collections.abc import Callable, Iterator
from typing import Any

import yaml
from yaml import (
    AliasEvent,
    DocumentStartEvent,
    MappingEndEvent,
    MappingStartEvent,
    ScalarEvent,
    SequenceEndEvent,
)

from glowplug.capabilities.catalogs.unpacking import limits
from glowplug.capabilities.catalogs.unpacking.values import (
    Malformed,
    Oversized,
    ValueAtLine,
    encode,
    object_too_large,
)
from glowplug.capabilities.catalogs.unpacking.yaml_scalars import NUMBER_STARTS, WORDS, number_or_text

# The parser in C is much faster, but not every build of PyYAML has it.
_Parser: Any = getattr(yaml, "CBaseLoader", yaml.BaseLoader)

_NON_STRING_TAGS = {
    "tag:yaml.org,2002:int",
    "tag:yaml.org,2002:float",
    "tag:yaml.org,2002:bool",
    "tag:yaml.org,2002:null",
}
_MERGE_KEY = "<<"


class YamlReader:
    """One reader serves all files of a catalog, because they share the limit on aliases."""

    def __init__(self) -> None:
        self._alias_bytes = 0
        self._anchors: dict[str, Any] = {}
        self._next_event: Callable[[], Any]

    def read(self, pieces: Iterator[str]) -> Iterator[ValueAtLine]:
        """Each document that is not empty, with the line that it starts on."""
        source = _LimitedSource(pieces)
        try:
            yield from self._documents(source)
        except yaml.MarkedYAMLError as error:
            mark = error.problem_mark
            line = mark.line + 1 if mark else source.document_line
            raise Malformed(line, f"not valid YAML: {error.problem}") from None
        except yaml.YAMLError:
            cause = "not valid YAML: there is a control character from here on"
            raise Malformed(source.document_line, cause) from None

    def _documents(self, source: "_LimitedSource") -> Iterator[ValueAtLine]:
        self._next_event = _Parser(source).get_event
        while event := self._next_event():
            if type(event) is not DocumentStartEvent:
                continue
            self._anchors = {}
            root = self._next_event()
            source.start_document(_line(root))
            document = self._value(root, depth=0)
            if document is not None:
                yield _line(root), document

    def _value(self, event: Any, depth: int) -> Any:
        """Reads the value that starts with this event."""
        event_type = type(event)
        if event_type is ScalarEvent:
            value = _scalar(event)
        elif event_type is AliasEvent:
            return self._alias(event)
        elif depth >= limits.NESTING:
            raise Oversized(_line(event), f"values nest more than {limits.NESTING} deep")
        elif event_type is MappingStartEvent:
            value = self._mapping(depth + 1)
        else:
            value = self._sequence(depth + 1)

        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _sequence(self, depth: int) -> list[Any]:
        items: list[Any] = []
        while True:
            event = self._next_event()
            if type(event) is SequenceEndEvent:
                return items
            items.append(self._value(event, depth))

    def _mapping(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        while True:
            event = self._next_event()
            if type(event) is MappingEndEvent:
                break
            if type(event) is ScalarEvent and not event.anchor:
                key = event.value  # A key keeps its text, even if it looks like a number or a boolean.
            else:
                key = self._unusual_key(event, depth)
            value = self._value(self._next_event(), depth)

            if key == _MERGE_KEY and _is_unquoted_scalar(event):
                merged = _mappings_to_merge(value, _line(event)) | merged
            else:
                own[key] = value

        if merged:
            return merged | own
        return own

    def _unusual_key(self, event: Any, depth: int) -> str:
        key = self._value(event, depth)
        if not isinstance(key, str):
            raise Malformed(_line(event), "a key must be text")
        return key

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise Malformed(_line(event), f"*{event.anchor} names no anchor that has ended before it")
        value = self._anchors[event.anchor]
        self._alias_bytes += len(encode(value))
        if self._alias_bytes > limits.ALIAS_BYTES:
            raise Oversized(_line(event), f"aliases expand to more than {limits.show(limits.ALIAS_BYTES)}")
        return value


class _LimitedSource:
    """The file that the parser reads. It stops the parser when one document grows too large."""

    def __init__(self, pieces: Iterator[str]) -> None:
        self.document_line = 1
        self._document_length = 0
        self._pieces = pieces

    def start_document(self, line: int) -> None:
        self.document_line = line
        self._document_length = 0

    def read(self, _size: int) -> str:
        if self._document_length > limits.OBJECT_BYTES:
            raise object_too_large(self.document_line)
        piece = next(self._pieces, "")
        self._document_length += len(piece)
        return piece


def _scalar(event: Any) -> Any:
    text = event.value
    # An explicit tag decides whether this is a string. Without one, quotes or a block style make it one.
    if event.tag:
        if event.tag not in _NON_STRING_TAGS:
            return text
    elif event.style:
        return text

    if text[:1] not in NUMBER_STARTS:
        return WORDS.get(text, text)
    try:
        return number_or_text(text)
    except ValueError as error:
        raise Malformed(_line(event), str(error)) from None


def _is_unquoted_scalar(event: Any) -> bool:
    return type(event) is ScalarEvent and not event.style


def _mappings_to_merge(value: Any, line: int) -> dict[str, Any]:
    """The value of a `<<` key is a mapping or a list of them. In a list, the earlier mapping wins."""
    mappings = value if isinstance(value, list) else [value]
    merged: dict[str, Any] = {}
    for mapping in reversed(mappings):
        if not isinstance(mapping, dict):
            raise Malformed(line, "<< needs a mapping to merge")
        merged.update(mapping)
    return merged


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1
