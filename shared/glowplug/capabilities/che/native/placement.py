"""Works out which nodes a puller's spec selects.

Its `nodeSelector`, `affinity` and `tolerations` are strings that hold JSON, so the API server has not
validated them.
"""

from collections.abc import Mapping
from typing import Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError
from pydantic.alias_generators import to_camel

from glowplug.cluster.kinds import Json
from glowplug.cluster.selectors import Selector, check_label_key, is_label_value
from glowplug.errors import GlowplugError
from glowplug.reconcile.demand import Placement

T = TypeVar("T")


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
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    values: list[str] = Field(default_factory=list)

    def as_selector_text(self) -> str:
        check_label_key(self.key)
        for value in self.values:
            if not is_label_value(value):
                raise ValueError(f"{value!r} is not a label value")
        if self.operator == "Exists":
            return self.key
        if self.operator == "DoesNotExist":
            return f"!{self.key}"
        values = ",".join(self.values)
        return f"{self.key} {self.operator.lower()} ({values})"


class _NodeSelectorTerm(_Model):
    match_expressions: list[_Requirement] = Field(min_length=1)


class _NodeSelector(_Model):
    node_selector_terms: list[_NodeSelectorTerm] = Field(min_length=1)


class _NodeAffinity(_Model):
    required_during_scheduling_ignored_during_execution: _NodeSelector | None = None
    preferred_during_scheduling_ignored_during_execution: object = None


class _Affinity(_Model):
    node_affinity: _NodeAffinity | None = None
    pod_affinity: object = None
    pod_anti_affinity: object = None


def placements(spec: Mapping[str, str]) -> list[Placement]:
    """One Placement for each term of the required node affinity, or a single one if there is none.

    What cannot be understood raises BadPlacement, because a guess could pull gigabytes onto the wrong nodes.
    """
    always_required = _node_selector(spec)
    tolerations = _tolerations(spec)
    found = []
    for term in _affinity_terms(spec):
        selector = _selector(always_required + term)
        found.append(Placement(selector, tolerations))
    return found


def _node_selector(spec: Mapping[str, str]) -> list[_Requirement]:
    labels = _parse_field(spec, "nodeSelector", dict[str, str]) or {}
    requirements = []
    for key, value in sorted(labels.items()):
        requirements.append(_Requirement(key=key, operator="In", values=[value]))
    return requirements


def _tolerations(spec: Mapping[str, str]) -> tuple[Json, ...]:
    tolerations = _parse_field(spec, "tolerations", list[_Toleration]) or []
    return tuple(toleration.model_dump(by_alias=True, exclude_defaults=True) for toleration in tolerations)


def _affinity_terms(spec: Mapping[str, str]) -> list[list[_Requirement]]:
    """A node must meet all the requirements of one term. Without an affinity, there is one empty term."""
    affinity = _parse_field(spec, "affinity", _Affinity)
    if affinity is None or affinity.node_affinity is None:
        return [[]]
    required = affinity.node_affinity.required_during_scheduling_ignored_during_execution
    if required is None:
        return [[]]
    return [term.match_expressions for term in required.node_selector_terms]


def _selector(requirements: list[_Requirement]) -> Selector:
    try:
        text = ",".join(requirement.as_selector_text() for requirement in requirements)
        return Selector.parse(text)
    except ValueError as error:
        raise BadPlacement(f"nodeSelector or affinity: {error}") from None


def _parse_field(spec: Mapping[str, str], key: str, shape: type[T]) -> T | None:
    text = spec.get(key, "").strip()
    if text in ("", "null"):
        return None
    try:
        return TypeAdapter(shape).validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        path = ".".join(str(part) for part in (key, *first["loc"]))
        if first["type"] == "extra_forbidden":
            raise BadPlacement(f"{path}: Glowplug cannot follow this key") from None
        raise BadPlacement(f"{path}: {first['msg']}") from None
