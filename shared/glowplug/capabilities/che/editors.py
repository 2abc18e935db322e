"""Reads the editors' images from the devfiles that Che's operator publishes in a ConfigMap.

The operator's own variables name these images only if OLM installed it, and not if Helm or chectl did.
"""

import re

from pydantic import BaseModel, ConfigDict, ValidationError

from glowplug.capabilities.che.images import VARIABLE_PREFIX
from glowplug.capabilities.che.kinds import EDITOR_DEFINITIONS
from glowplug.cluster.errors import Forbidden
from glowplug.cluster.kinds import CONFIG_MAP, Json
from glowplug.cluster.query import Query
from glowplug.config.document import ConfigError, Document
from glowplug.reconcile.context import Context


class _Model(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, defer_build=True)


class _Attributes(_Model):
    version: str


class _Metadata(_Model):
    name: str
    attributes: _Attributes


class _Container(_Model):
    image: str


class _Component(_Model):
    name: str
    container: _Container | None = None


class _Devfile(_Model):
    metadata: _Metadata
    components: list[_Component]


def read_editor_images(ctx: Context, che_namespace: str) -> dict[str, str]:
    query = Query(CONFIG_MAP, che_namespace, EDITOR_DEFINITIONS)
    try:
        found = ctx.informers.parsed(query, editor_images)
    except Forbidden:
        # The RBAC of an earlier release lacks this permission, and everything else must keep working.
        return {}
    return found[0] if found else {}


def editor_images(config_map: Json) -> dict[str, str]:
    """Each image under the name of the variable that an OLM installation has for it.

    That way, `imagePatterns` and the names in an image list mean the same however Che was installed.
    """
    images = {}
    for text in (config_map.get("data") or {}).values():
        try:
            devfile = _Devfile.model_validate(Document(text).value)
        except (ConfigError, ValidationError):
            # Che cannot offer this editor either.
            continue
        for component in devfile.components:
            if component.container:
                images[_variable_name(devfile.metadata, component)] = component.container.image
    return images


def _variable_name(editor: _Metadata, component: _Component) -> str:
    words = f"editor definition {editor.name} {editor.attributes.version} {component.name}"
    return VARIABLE_PREFIX + re.sub(r"[^a-zA-Z0-9]+", "_", words)
