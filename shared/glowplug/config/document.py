"""Reads YAML as people save it, and remembers the line of each value."""

import json
import re
from collections.abc import Sequence
from typing import Any

import yaml
from msgspec import Struct

from glowplug.errors import GlowplugError

Path = tuple[str | int, ...]

_MAX_FILE_LENGTH = 1 << 20  # No ConfigMap holds more.
_MAX_DEPTH = 64
# Aliases and merges can expand a small file beyond any memory. These limits apply to the result.
_MAX_VALUES_IN_STREAM = 500_000
_MAX_VALUES = 200_000
_MAX_EXPANDED_LENGTH = 8 << 20

_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,18})(\.\d{0,8}[1-9])?")
_KEYWORDS = {"true": True, "false": False, "null": None, "~": None, "": None}

# These often come with text that was copied from a web page or a chat.
_ADVICE_FOR_PASTED_TEXT = {
    "\t": "indent with spaces, not tabs",
    "\u00a0": "there is a no-break space on this line or the one above",
    "```": "remove the Markdown fence",
}
_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class LineError(Struct, frozen=True, order=True):
    line: int
    message: str

    def __str__(self) -> str:
        return f"line {self.line}: {self.message}"


class ConfigError(GlowplugError):
    reason = "InvalidConfiguration"
    fix = "Correct config.yaml; `glowplug check FILE` validates it offline."

    def __init__(self, *errors: LineError) -> None:
        self.errors = sorted(set(errors))
        super().__init__("; ".join(str(error) for error in self.errors))


def decode(content: bytes) -> str:
    """Reads UTF-8, and also the UTF-16 that Windows PowerShell writes."""
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ConfigError(LineError(line, "this is not UTF-8; save the file as UTF-8")) from None
    return text.replace("\r\n", "\n")


class Document:
    """A scalar stays the text that was written, unless it is plainly a number, true, false or null.

    So names such as `007`, `1.10` and `no` keep their spelling. A setting that is a flag still reads `no`
    as false.
    """

    def __init__(self, text: str, is_stream: bool = False) -> None:
        """The `value` of a stream is the list of its documents."""
        self._lines: dict[Path, int] = {}
        self._value_count = 0
        self._expanded_length = 0
        self._most_values = _MAX_VALUES_IN_STREAM if is_stream else _MAX_VALUES
        self.value: Any = None
        text = text.removeprefix("\ufeff")
        if is_stream:
            self.value = [self._read(document, ()) for document in _parse_all(text)]
        elif root := _parse(text):
            self.value = self._read(root, ())

    def line(self, path: Sequence[str | int]) -> int:
        """The line of the value at `path`. For a value that is not in the file, that of its parent."""
        ancestor = tuple(path)
        while ancestor:
            if ancestor in self._lines:
                return self._lines[ancestor]
            ancestor = ancestor[:-1]
        return 1

    def _read(self, node: yaml.Node, path: Path) -> Any:
        self._lines.setdefault(path, _line_of(node))
        self._count(node, path)
        if not node.tag.startswith("tag:yaml.org,2002:"):
            raise _error_at(node, f"{node.tag} is read as a YAML tag; put it in quotes")

        if isinstance(node, yaml.SequenceNode):
            return self._read_sequence(node, path)
        if isinstance(node, yaml.MappingNode):
            return self._read_mapping(node, path)
        return _read_scalar(node)

    def _count(self, node: yaml.Node, path: Path) -> None:
        if len(path) > _MAX_DEPTH:
            raise _error_at(node, "the nesting is too deep, or an alias contains itself")
        self._value_count += 1
        if self._value_count > self._most_values:
            raise _error_at(node, f"aliases expand to over {self._most_values:,} values")
        if isinstance(node, yaml.ScalarNode):
            self._expanded_length += len(node.value)
        if self._expanded_length > _MAX_EXPANDED_LENGTH:
            raise _error_at(node, f"aliases expand to over {_MAX_EXPANDED_LENGTH >> 20} MiB")

    def _read_sequence(self, node: yaml.SequenceNode, path: Path) -> list[Any]:
        items = []
        for index, item in enumerate(node.value):
            items.append(self._read(item, (*path, index)))
        return items

    def _read_mapping(self, node: yaml.MappingNode, path: Path) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise _error_at(key, "a key must be a word; is this an unfilled template?")
            self._expanded_length += len(key.value)
            if key.tag.endswith(":merge"):
                self._merge_into(merged, key, value, path)
                continue

            value_path = (*path, key.value)
            if key.value in own:
                raise _error_at(key, f"{key.value!r} is already set on line {self._lines[value_path]}")
            self._lines[value_path] = _line_of(key)
            own[key.value] = self._read(value, value_path)
        return merged | own

    def _merge_into(self, merged: dict[str, Any], key: yaml.Node, value: yaml.Node, path: Path) -> None:
        """Reads `<<: *one` or `<<: [*one, *other]`. An earlier mapping wins over a later one."""
        sources = value.value if isinstance(value, yaml.SequenceNode) else [value]
        for source in sources:
            if not isinstance(source, yaml.MappingNode):
                raise _error_at(key, "<< needs a mapping to merge")
            # With a path of its own, a merged key does not share its line with a key that overrides it.
            source_path = (*path, f"<<{self._value_count}")
            for name, item in self._read(source, source_path).items():
                merged.setdefault(name, item)


def _parse(text: str) -> yaml.Node | None:
    if len(text) > _MAX_FILE_LENGTH:
        raise ConfigError(LineError(1, "the configuration is larger than 1 MiB, the limit of a ConfigMap"))
    documents = _parse_all(text)
    if len(documents) > 1:
        raise _error_at(documents[1], "a second YAML document starts here; use only one")
    return documents[0] if documents else None


def _parse_all(text: str) -> list[yaml.Node]:
    try:
        _check_depth(text)
        documents: list[yaml.Node] = list(yaml.compose_all(text, _Loader))
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(text, error) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise ConfigError(LineError(line, "there is a control character here")) from None

    # A `---` at the end of the file starts an empty document, which does no harm.
    return [document for document in documents if document.value != ""]


def _check_depth(text: str) -> None:
    """The library builds its tree by recursion in C, where very deep nesting would crash the process."""
    depth = 0
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.CollectionStartEvent):
            depth += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            depth -= 1
        if depth > _MAX_DEPTH:
            line = event.start_mark.line + 1 if event.start_mark else 1
            raise ConfigError(LineError(line, f"the nesting is too deep: over {_MAX_DEPTH} levels"))


def _syntax_error(text: str, error: yaml.MarkedYAMLError) -> ConfigError:
    mark = error.problem_mark or error.context_mark
    line = mark.line + 1 if mark else 1
    lines_so_far = text.split("\n")[:line]
    # The parser often notices a mistake only on the line after it.
    nearby_text = "".join(lines_so_far[-2:])

    cause = error.problem
    for pasted, advice in _ADVICE_FOR_PASTED_TEXT.items():
        if pasted in nearby_text:
            cause = advice
            break
    return ConfigError(LineError(line, f"this is not valid YAML: {cause}"))


def _read_scalar(node: Any) -> Any:
    text: str = node.value
    is_quoted = bool(node.style)
    if is_quoted or node.tag.endswith(":str"):
        return text
    if text.lower() in _KEYWORDS:
        return _KEYWORDS[text.lower()]
    if not _PLAIN_NUMBER.fullmatch(text):
        return text
    return float(text) if "." in text else int(text)


def _line_of(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1


def _error_at(node: yaml.Node, message: str) -> ConfigError:
    return ConfigError(LineError(_line_of(node), message))
