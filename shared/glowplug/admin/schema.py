"""The JSON Schema of config.yaml. It accepts all that `parse` does, which alone has the last word."""

from importlib import import_module
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from glowplug.cluster.kinds import Json
from glowplug.cluster.selectors import Selector
from glowplug.config.common import Common
from glowplug.config.model import Settings
from glowplug.manager.capabilities import CAPABILITIES, WARM, load
from glowplug.registry.reference import ImageRef

_SCALARS = ["string", "number", "boolean"]
_FLAGS = ("true", "false", "yes", "no", "on", "off", "y", "n", "t", "f", "1", "0")
# JSON Schema's patterns have no flag to ignore case.
_FLAG = "|".join("".join(f"[{c}{c.upper()}]" if c.isalpha() else c for c in word) for word in _FLAGS)
_KEPT = ("description", "default", "enum", "required", "minimum", "maximum", "exclusiveMinimum")


class _Generator(GenerateJsonSchema):
    def encode_default(self, dft: Any) -> Any:
        """What is parsed from one word is shown as that word."""
        if isinstance(dft, Selector):
            return dft.text
        return str(dft) if isinstance(dft, ImageRef) else super().encode_default(dft)


def schema() -> Json:
    properties = dict(_of(load(WARM).settings)["properties"])
    for name, module in CAPABILITIES.items():
        if name != WARM:
            purpose = import_module(module.rpartition(".")[0]).__doc__
            properties[name] = _or_nothing({**_of(load(name).settings), "description": purpose})
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "Glowplug's config.yaml",
        "description": "A capability is off unless its key is there.",
        "type": "object",
        "minProperties": 1,
        "additionalProperties": False,
        "properties": properties | _of(Common)["properties"],
    }


def _of(model: type[Settings]) -> Json:
    generated = model.model_json_schema(schema_generator=_Generator)
    return _as_written(generated, generated.get("$defs", {}))


def _as_written(node: Json, definitions: Json) -> Json:
    """Pydantic's schema for a value, in one piece, and widened to the ways that YAML may spell it."""
    if choices := node.get("anyOf"):
        [only] = (choice for choice in choices if choice.get("type") != "null")
        node = only | {key: value for key, value in node.items() if key != "anyOf"}
    node = definitions.get(node.get("$ref", "").rpartition("/")[2], {}) | node
    found = {key: node[key] for key in _KEPT if node.get(key) not in (None, "", [], {})}
    found |= _spellings(node)
    if "items" in node:
        found["items"] = _as_written(node["items"], definitions)
    if "additionalProperties" in node:
        more = node["additionalProperties"]
        found["additionalProperties"] = more and (more is True or _as_written(more, definitions))
    for key, value in node.get("properties", {}).items():
        written = _as_written(value, definitions)
        is_required = key in node.get("required", ())
        found.setdefault("properties", {})[key] = written if is_required else _or_nothing(written)
    return found


def _spellings(node: Json) -> Json:
    kind: Any = node["type"]
    if kind == "boolean":
        return {"type": ["boolean", "string", "integer"], "pattern": f"^({_FLAG})$"}
    if kind == "integer":
        return {"type": ["integer", "string", "boolean"], "pattern": r"^\s*\+?[0-9_]+(\.0*)?\s*$"}
    return {"type": [kind] if kind in ("object", "array") or "enum" in node else _SCALARS}


def _or_nothing(node: Json) -> Json:
    """A key may have no value."""
    return (
        node | {"type": [*node["type"], "null"]} | ({"enum": [*node["enum"], None]} if "enum" in node else {})
    )
