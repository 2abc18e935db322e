"""How Glowplug names and labels what it makes, so that it can recognise it later."""

import hashlib
import re
from collections.abc import Mapping

from glowplug.cluster.kinds import Json, Kind, ObjectRef
from glowplug.errors import GlowplugError

DOMAIN = "glowplug.dev"
MANAGED_BY = "app.kubernetes.io/managed-by"
CAPABILITY = f"{DOMAIN}/capability"

# The label on Events and on what `init` prints. Its value is the namespace of the installation.
INSTANCE = f"{DOMAIN}/instance"

# The value of the label CAPABILITY on what the manager makes for itself.
CORE = "core"

_HASH_LENGTH = 10


class Foreign(GlowplugError):
    reason = "ForeignObject"
    fix = "Rename or delete that object; Glowplug leaves alone what it did not make."

    def __init__(self, target: ObjectRef) -> None:
        super().__init__(f"{target} is in the way, and is not Glowplug's")


def labels(capability: str) -> dict[str, str]:
    return {MANAGED_BY: "glowplug", CAPABILITY: capability}


def selector(capability: str) -> str:
    return ",".join(f"{key}={value}" for key, value in labels(capability).items())


def is_ours(body: Json) -> bool:
    its_labels: dict[str, str] = body["metadata"].get("labels") or {}
    return its_labels.get(MANAGED_BY) == "glowplug"


def new_object(
    kind: Kind,
    capability: str,
    namespace: str,
    name: str,
    *,
    more_labels: Mapping[str, str] | None = None,
    annotations: Mapping[str, str] | None = None,
    **fields: object,
) -> Json:
    all_labels = dict(more_labels or {}) | labels(capability)
    metadata: Json = {"name": name, "labels": all_labels}
    if namespace:
        metadata["namespace"] = namespace
    if annotations:
        metadata["annotations"] = dict(annotations)
    return {"apiVersion": kind.api_version, "kind": kind.name, "metadata": metadata, **fields}


def fingerprint(text: str, length: int = _HASH_LENGTH) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:length]


def dns_label(text: str, longest: int = 63) -> str:
    """Returns a valid DNS label as it is. Other text is cleaned and cut, and a hash keeps it distinct."""
    clean = re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-")
    if clean == text and len(text) <= longest:
        return text
    prefix = clean[: longest - _HASH_LENGTH - 1].rstrip("-")
    if not prefix:
        return fingerprint(text)
    return f"{prefix}-{fingerprint(text)}"
