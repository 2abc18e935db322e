"""config.yaml as a whole: which capabilities are on, and with what settings."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from glowplug.config.common import Common
from glowplug.config.document import ConfigError, Document, Fault, Path
from glowplug.config.model import Settings, unknown_key
from glowplug.config.validate import fault, validate
from glowplug.manager.capabilities import CAPABILITIES, WARM, load

CONFIG_NAME = "glowplug"
CONFIG_KEY = "config.yaml"

# `warm` is a list, so what concerns all of its rules stands beside it. Its settings model has both keys.
WARM_KEYS = (WARM, "gate")


@dataclass(frozen=True)
class Configuration:
    text: str
    common: Common
    settings: Mapping[str, Settings]  # Of the capabilities that are on.

    @property
    def producers(self) -> list[str]:
        """The capabilities that hand images to `warm`."""
        return [name for name, settings in self.settings.items() if load(name).has_demands(settings)]


@lru_cache(maxsize=4)
def parse(text: str) -> Configuration:
    """Raises ConfigError with every fault that it finds."""
    document = Document(text)
    given = _top_level(document)
    common_keys = [field.alias or name for name, field in Common.model_fields.items()]
    valid = list(dict.fromkeys([*WARM_KEYS, *CAPABILITIES, *common_keys]))
    faults = [fault(document, [key], unknown_key(key, valid)) for key in given if key not in valid]

    def section(model: type[Settings], value: object, at: Path = ()) -> Any:
        try:
            return validate(model, value, document, at)
        except ConfigError as error:
            faults.extend(error.faults)
            return None

    common = section(Common, {key: given[key] for key in common_keys if key in given})
    settings = {
        name: section(load(name).settings, {} if given[name] is None else given[name], (name,))
        for name in CAPABILITIES
        if name in given and name != WARM
    }
    warm = {key: given[key] for key in WARM_KEYS if key in given}
    if warm or any(own and load(name).has_demands(own) for name, own in settings.items()):
        settings = {WARM: section(load(WARM).settings, warm), **settings}
    if faults:
        raise ConfigError(*faults)
    return Configuration(text, common, settings)


def _top_level(document: Document) -> dict[str, Any]:
    given = document.value
    if not given:
        raise ConfigError(
            Fault(1, "the configuration is empty; to remove Glowplug, use `glowplug uninstall`")
        )
    if not isinstance(given, dict):
        raise ConfigError(Fault(document.line([0]), "expected keys and values, such as `warm:`"))
    if "apiVersion" in given and "kind" in given:
        message = f"this is a Kubernetes manifest; give only the text of its key {CONFIG_KEY}"
        raise ConfigError(Fault(document.line(["kind"]), message))
    return given
