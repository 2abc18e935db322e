"""Works out which nodes a puller's spec selects.

Its `nodeSelector`, `affinity` and `tolerations` are strings that hold JSON, so the API server has not
validated them.
"""

import json
from collections.abc import Mapping
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError
from pydantic.alias_generators import to_camel

from glowplug.cluster import pod_spec
from glowplug.cluster.scheduling import Requirement
from glowplug.errors import GlowplugError
from glowplug.reconcile.demand import Placement


class BadPlacement(GlowplugError):
    reason = "InvalidPlacement"
    fix = "Correct that field of spec.components.imagePuller.spec in the CheCluster."


class _Model(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, defer_build=True, extra="forbid")


class _Toleration(_Model):
    key: str = ""
    operator: Literal["", "Equal", "Exists"] = ""
    value: str = ""
    effect: Literal["", "NoSchedule", "PreferNoSchedule", "NoExecute"] = ""
    toleration_seconds: int | None = None


class _Requirement(_Model):
    key: str
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]
    values: list[str] = Field(default_factory=list)


class _NodeSelectorTerm(_Model):
    match_expressions: list[_Requirement] = Field(default_factory=list)
    match_fields: list[_Requirement] = Field(default_factory=list)


class _NodeSelector(_Model):
    node_selector_terms: list[_NodeSelectorTerm] = Field(min_length=1)


class _NodeAffinity(_Model):
    required_during_scheduling_ignored_during_execution: _NodeSelector | None = None
    preferred_during_scheduling_ignored_during_execution: object = None


class _Affinity(_Model):
    node_affinity: _NodeAffinity | None = None
    pod_affinity: object = None
    pod_anti_affinity: object = None


def placement(spec: Mapping[str, str]) -> Placement:
    """Raises BadPlacement for what it cannot understand, since a guess could fill the wrong nodes' disks."""
    node_selector = _parse_field(spec, "nodeSelector", dict[str, str]) or {}
    fields = {
        "nodeSelector": node_selector,
        "affinity": _parse_field(spec, "affinity", _Affinity),
        "tolerations": _parse_field(spec, "tolerations", list[_Toleration]),
    }
    try:
        for key, value in node_selector.items():
            Requirement(key, "In", (value,)).check_expression()
        for term in pod_spec.affinity_terms(fields) or ():
            term.check()
    except ValueError as error:
        raise BadPlacement(f"nodeSelector or affinity: {error}") from None
    return Placement(pod=pod_spec.node_filter(fields))


def _parse_field(spec: Mapping[str, str], key: str, shape: type[Any]) -> Any:
    """The field's JSON, once it is known to have that shape."""
    text = spec.get(key, "").strip()
    if text in ("", "null"):
        return None
    try:
        TypeAdapter(shape).validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        path = ".".join(str(part) for part in (key, *first["loc"]))
        if first["type"] == "extra_forbidden":
            raise BadPlacement(f"{path}: Glowplug cannot follow this key") from None
        raise BadPlacement(f"{path}: {first['msg']}") from None
    return json.loads(text)
