"""config.yaml as a whole: which capabilities are on, and with what settings."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from msgspec import Struct

from glowplug.config.common import Common
from glowplug.config.document import ConfigError, Document, LineError, Path
from glowplug.config.model import Settings, unknown_key
from glowplug.config.validate import line_error, validate
from glowplug.manager.capabilities import CAPABILITIES, REPORT, WARM, load

CONFIG_NAME = "glowplug"
CONFIG_KEY = "config.yaml"

# `warm` is a list, so what concerns all of its rules stands beside it. Its settings model has these keys.
_WARM_KEYS = (WARM, "auto", "gate")
_COMMON_KEYS = tuple(field.alias or name for name, field in Common.model_fields.items())
_VALID_KEYS = list(dict.fromkeys([*_WARM_KEYS, *CAPABILITIES, *_COMMON_KEYS]))


class Configuration(Struct, frozen=True):
    text: str
    common: Common

    settings: Mapping[str, Settings]
    """The settings of each capability that is on."""

    @property
    def producers(self) -> list[str]:
        """The capabilities that have Demands for `warm`."""
        return _producers(self.settings)


@lru_cache(maxsize=4)
def parse(text: str) -> Configuration:
    """Raises ConfigError with every error that it finds."""
    document = Document(text)
    sections = _top_level(document)
    errors = []
    for key in sections:
        if key not in _VALID_KEYS:
            errors.append(line_error(document, [key], unknown_key(key, _VALID_KEYS)))

    def validated(model: type[Settings], value: object, path: Path = ()) -> Any:
        try:
            return validate(model, value, document, path)
        except ConfigError as error:
            errors.extend(error.errors)
            return None

    common = validated(Common, _only(sections, _COMMON_KEYS))

    if "auto" in sections:
        sections = {REPORT: None, **sections}

    settings = {}
    for name in CAPABILITIES:
        if name == WARM or name not in sections:
            continue
        # A key without a value turns the capability on with its defaults.
        section = {} if sections[name] is None else sections[name]
        if own_settings := validated(load(name).settings, section, (name,)):
            settings[name] = own_settings

    warm_sections = _only(sections, _WARM_KEYS)
    if warm_sections or _producers(settings):
        warm_settings = validated(load(WARM).settings, warm_sections)
        settings = {WARM: warm_settings, **settings}

    if errors:
        raise ConfigError(*errors)
    return Configuration(text, common, settings)


def _producers(settings: Mapping[str, Settings]) -> list[str]:
    return [name for name in settings if load(name).has_demands(settings[name])]


def _only(sections: Mapping[str, Any], keys: tuple[str, ...]) -> dict[str, Any]:
    return {key: sections[key] for key in keys if key in sections}


def _top_level(document: Document) -> dict[str, Any]:
    value = document.value
    if not value:
        message = "the configuration is empty; to remove Glowplug, use `glowplug uninstall`"
        raise ConfigError(LineError(1, message))
    if not isinstance(value, dict):
        message = "expected keys and values, such as `warm:`"
        raise ConfigError(LineError(document.line([0]), message))
    if "apiVersion" in value and "kind" in value:
        message = f"this is a Kubernetes manifest; give only the text of its key {CONFIG_KEY}"
        raise ConfigError(LineError(document.line(["kind"]), message))
    return value
