"""Label selectors, in kubectl's syntax."""

import re
from collections.abc import Mapping
from functools import lru_cache

from msgspec import Struct

_NAME = re.compile(r"[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?", re.ASCII)
_PREFIX = re.compile(r"[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*")
_MAX_PREFIX_LENGTH = 253

_KEY = r"(?P<key>[^\s=!(),]+)"
_EXISTS = re.compile(rf"(?P<operator>!?)\s*{_KEY}")
_EQUALS = re.compile(rf"{_KEY}\s*(?P<operator>==|=|!=)\s*(?P<values>[^\s=!(),]*)")
_IN_SET = re.compile(rf"{_KEY}\s+(?P<operator>in|notin)\s*\((?P<values>[^()]*)\)")
_NEGATIONS = ("!", "!=", "notin")
_COMMA_OUTSIDE_PARENTHESES = re.compile(r",(?![^()]*\))")


class _Requirement(Struct, frozen=True):
    key: str
    values: frozenset[str] | None  # None accepts any value.
    negated: bool

    def matches(self, labels: Mapping[str, str]) -> bool:
        if self.values is None:
            return (self.key in labels) != self.negated
        return (labels.get(self.key) in self.values) != self.negated


class Selector(Struct, frozen=True):
    """The empty selector matches everything."""

    text: str = ""
    requirements: tuple[_Requirement, ...] = ()

    @staticmethod
    @lru_cache(maxsize=256)
    def parse(text: str) -> "Selector":
        text = text.strip()
        if not text:
            return Selector()
        parts = _COMMA_OUTSIDE_PARENTHESES.split(text)
        requirements = [_parse_requirement(part.strip()) for part in parts]
        return Selector(text, tuple(requirements))

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(requirement.matches(labels) for requirement in self.requirements)

    def __str__(self) -> str:
        return self.text


def check_label_key(key: str) -> str:
    """Returns the key, or raises ValueError if Kubernetes would refuse it."""
    prefix, slash, name = key.rpartition("/")
    is_valid_prefix = len(prefix) <= _MAX_PREFIX_LENGTH and _PREFIX.fullmatch(prefix)
    if not _NAME.fullmatch(name) or (slash and not is_valid_prefix):
        raise ValueError(f"{key!r} is not a label key, such as pool or example.com/pool")
    return key


def is_label_value(value: str) -> bool:
    return not value or bool(_NAME.fullmatch(value))


def _parse_requirement(text: str) -> _Requirement:
    match = _EXISTS.fullmatch(text) or _EQUALS.fullmatch(text) or _IN_SET.fullmatch(text)
    if not match:
        raise ValueError(
            f"{text!r} is not a label selector; write key=value, key!=value, key in (a,b), key or !key"
        )
    values = None
    if match.re is not _EXISTS:
        values = _parse_values(match["values"])
    return _Requirement(
        key=check_label_key(match["key"]),
        values=values,
        negated=match["operator"] in _NEGATIONS,
    )


def _parse_values(text: str) -> frozenset[str]:
    values = [value.strip() for value in text.split(",")]
    for value in values:
        if not is_label_value(value):
            raise ValueError(f"{value!r} is not a label value: up to 63 letters, digits, '-', '_' and '.'")
    return frozenset(values)
