"""Turns a catalog's files into the lines of all.json, and counts the objects in them."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import chain, islice
from typing import TYPE_CHECKING

from glowplug.capabilities.catalogs.unpacking.files import OpenFile
from glowplug.capabilities.catalogs.unpacking.json_stream import JsonReader
from glowplug.capabilities.catalogs.unpacking.limits import BadCatalog, TooLarge
from glowplug.capabilities.catalogs.unpacking.text import decoded
from glowplug.capabilities.catalogs.unpacking.values import (
    Malformed,
    Oversized,
    ValueAtLine,
    encode,
    schema_of,
)

if TYPE_CHECKING:
    from glowplug.capabilities.catalogs.unpacking.yaml_stream import YamlReader

_COUNTED_SCHEMAS = ("olm.package", "olm.channel", "olm.bundle")
_OTHER_SCHEMAS = "other"
_FIX = "Correct that file, or list it in .indexignore, and push the image again."


class ObjectReader:
    """Reads the files of one catalog. `schemas` and `total_bytes` cover all lines that it has given."""

    def __init__(self, heartbeat: Callable[[], None]) -> None:
        self.schemas: Counter[str] = Counter()
        self.total_bytes = 0
        self._heartbeat = heartbeat

    def lines(self, path: str, open_file: OpenFile) -> Iterator[bytes]:
        try:
            for line_number, value in self._values(path, open_file):
                self._heartbeat()
                schema = schema_of(value)
                if not schema:
                    raise Malformed(line_number, "expected an object with a `schema`")
                line = encode(value) + b"\n"
                self._count(schema, line)
                yield line
        except Oversized as error:
            raise TooLarge(f"{path}, {error}", fix=_FIX) from None
        except Malformed as error:
            raise BadCatalog(f"{path}, {error}", fix=_FIX) from None
        except RecursionError:
            raise TooLarge(f"{path}: values nest too deeply", fix=_FIX) from None

    def _count(self, schema: str, line: bytes) -> None:
        # A catalog may invent any number of schemas, so they do not each get a counter.
        if schema not in _COUNTED_SCHEMAS:
            schema = _OTHER_SCHEMAS
        self.schemas[schema] += 1
        self.total_bytes += len(line)

    def _values(self, path: str, open_file: OpenFile) -> Iterator[ValueAtLine]:
        """As in opm, the first character tells JSON from YAML, whatever the file is called."""
        later_pieces = decoded(path, open_file())
        first_piece = next(later_pieces, "")
        pieces = chain([first_piece], later_pieces)
        if not first_piece.lstrip().startswith("{"):
            return self._yaml_reader.read(pieces)

        # YAML may start with a brace too. It fails as JSON in its first document, or at the `---` after it.
        values = JsonReader(pieces).read()
        try:
            first_values = list(islice(values, 2))
        except Malformed:
            if path.endswith(".json"):
                raise
            return self._yaml_reader.read(decoded(path, open_file()))
        return chain(first_values, values)

    @cached_property
    def _yaml_reader(self) -> "YamlReader":
        # Most catalogs are all JSON, and need not wait for PyYAML to be imported.
        from glowplug.capabilities.catalogs.unpacking.yaml_stream import YamlReader

        return YamlReader()
