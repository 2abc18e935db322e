"""Turns a catalog's files into the lines of all.json, and counts what they hold."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

from glowplug.capabilities.catalogs.unpacking.json_stream import (
    Malformed,
    Oversized,
    encode,
    read_json,
    schema_of,
)
from glowplug.capabilities.catalogs.unpacking.limits import BadCatalog, TooLarge
from glowplug.capabilities.catalogs.unpacking.text import decoded

if TYPE_CHECKING:
    from glowplug.capabilities.catalogs.unpacking.yaml_stream import YamlReader

_COUNTED = ("olm.package", "olm.channel", "olm.bundle")
_FIX = "Correct that file, or list it in .indexignore, and push the image again."


class Objects:
    def __init__(self) -> None:
        self.schemas: Counter[str] = Counter()  # Those that OLM does not define are under "".

    def lines(self, path: str, read: Callable[[], Iterator[bytes]]) -> Iterator[bytes]:
        try:
            for line, value in self._values(path, read):
                if not (schema := schema_of(value)):
                    raise Malformed(line, "expected an object with a `schema`")
                self.schemas[schema if schema in _COUNTED else ""] += 1
                yield encode(value) + b"\n"
        except Oversized as error:
            raise TooLarge(f"{path}, {error}", fix=_FIX) from None
        except Malformed as error:
            raise BadCatalog(f"{path}, {error}", fix=_FIX) from None
        except RecursionError:
            raise TooLarge(f"{path}: values nest too deeply", fix=_FIX) from None

    @cached_property
    def _yaml(self) -> "YamlReader":
        from glowplug.capabilities.catalogs.unpacking.yaml_stream import YamlReader

        return YamlReader()

    def _values(self, path: str, read: Callable[[], Iterator[bytes]]) -> Iterator[tuple[int, Any]]:
        """As in opm, the first character tells JSON from YAML, whatever the file is called."""
        rest = decoded(path, read())
        first = next(rest, "")
        if not first.lstrip().startswith("{"):
            yield from self._yaml.read(chain([first], rest))
            return
        values = read_json(chain([first], rest))
        try:
            ahead = list(islice(values, 2))
        except Malformed:
            if path.endswith(".json"):
                raise
            values, ahead = self._yaml.read(decoded(path, read())), []  # YAML may start with a brace too.
        yield from chain(ahead, values)
