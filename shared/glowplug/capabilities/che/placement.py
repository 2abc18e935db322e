"""Which nodes a puller spec means. Its nodeSelector, affinity and tolerations are JSON inside strings."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError
from pydantic.alias_generators import to_camel

from glowplug.cluster.kinds import Json
from glowplug.cluster.selectors import Selector, check_label_key, is_label_value
from glowplug.errors import GlowplugError

T = TypeVar("T")


class BadPlacement(GlowplugError):
    reason = "InvalidPlacement"
    fix = "Correct that field of spec.components.imagePuller.spec in the CheCluster."


@dataclass(frozen=True)
class Placement:
    selectors: tuple[str, ...]  # A node has to match one.
    tolerations: tuple[Json, ...]


class _Model(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, defer_build=True, extra="forbid")


class _Toleration(_Model):
    key: str = ""
    operator: Literal["", "Equal", "Exists"] = ""
    value: str = ""
    effect: Literal["", "NoSchedule", "PreferNoSchedule", "NoExecute"] = ""
    toleration_seconds: int | None = None


class _Expression(_Model):
    key: str
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    values: list[str] = Field(default_factory=list)

    def term(self) -> str:
        check_label_key(self.key)
        if wrong := [value for value in self.values if not is_label_value(value)]:
            raise ValueError(f"{wrong[0]!r} is not a label value")
        if self.operator in ("In", "NotIn"):
            return f"{self.key} {self.operator.lower()} ({','.join(self.values)})"
        return self.key if self.operator == "Exists" else f"!{self.key}"


class _Term(_Model):
    match_expressions: list[_Expression] = Field(min_length=1)


class _Required(_Model):
    node_selector_terms: list[_Term] = Field(min_length=1)


class _NodeAffinity(_Model):
    required_during_scheduling_ignored_during_execution: _Required | None = None
    preferred_during_scheduling_ignored_during_execution: object = None


class _Affinity(_Model):
    node_affinity: _NodeAffinity | None = None
    pod_affinity: object = None
    pod_anti_affinity: object = None


def placement(spec: Mapping[str, str]) -> Placement:
    """Raises BadPlacement rather than guess: a wrong guess pulls gigabytes onto the wrong nodes."""
    labels = _field(spec, "nodeSelector", dict[str, str]) or {}
    tolerations = _field(spec, "tolerations", list[_Toleration]) or []
    affinity = _field(spec, "affinity", _Affinity)
    nodes = affinity.node_affinity if affinity else None
    required = nodes.required_during_scheduling_ignored_during_execution if nodes else None

    always = [_Expression(key=key, operator="In", values=[value]) for key, value in sorted(labels.items())]
    choices = [term.match_expressions for term in required.node_selector_terms] if required else [[]]
    try:
        selectors = [Selector.parse(",".join(e.term() for e in always + choice)).text for choice in choices]
    except ValueError as error:
        raise BadPlacement(f"nodeSelector or affinity: {error}") from None
    return Placement(
        tuple(selectors), tuple(t.model_dump(by_alias=True, exclude_defaults=True) for t in tolerations)
    )


def _field(spec: Mapping[str, str], key: str, shape: type[T]) -> T | None:
    text = spec.get(key, "").strip()
    if text in ("", "null"):
        return None
    try:
        return TypeAdapter(shape).validate_json(text)
    except ValidationError as error:
        first = error.errors()[0]
        cause = "Glowplug cannot follow this key" if first["type"] == "extra_forbidden" else first["msg"]
        raise BadPlacement(f"{'.'.join(map(str, (key, *first['loc'])))}: {cause}") from None
