"""The meaning that opm's YAML parser gives to a scalar without quotes."""

import math
import re
from typing import Any

from glowplug.capabilities.catalogs.unpacking.values import exact_number

# fmt: off
WORDS = {
    "y": True, "Y": True,
    "yes": True, "Yes": True, "YES": True,
    "on": True, "On": True, "ON": True,
    "true": True, "True": True, "TRUE": True,
    "n": False, "N": False,
    "no": False, "No": False, "NO": False,
    "off": False, "Off": False, "OFF": False,
    "false": False, "False": False, "FALSE": False,
    "null": None, "Null": None, "NULL": None,
    "~": None,
    "": None,
}
# fmt: on

NUMBER_STARTS = frozenset("+-.0123456789")

_OCTAL = re.compile(r"[-+]?0[0-7]{0,22}")
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]{1,16}|0[oO][0-7]{1,22}|0[bB][01]{1,64}|[1-9][0-9]{0,19})")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_JSON_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")


def number_or_text(text: str) -> Any:
    """The number that the text spells. A date, a version or a time of day stays text.

    Raises ValueError for a number that JSON cannot hold.
    """
    digits = text.replace("_", "")
    if _OCTAL.fullmatch(digits):
        return int(digits, 8)
    if _INTEGER.fullmatch(digits):
        return int(digits, 0)
    if _FLOAT.fullmatch(digits) and math.isfinite(float(digits)):
        if _JSON_NUMBER.fullmatch(digits):
            return exact_number(digits)
        return float(digits)
    if _NOT_FINITE.fullmatch(text):
        raise ValueError(f"JSON has no number {text}; put it in quotes")
    return text
