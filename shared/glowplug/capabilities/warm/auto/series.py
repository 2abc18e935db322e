"""A series is the tags of one repository that may follow a running tag.

It is written like a reference: `example.com/web:v<number>.<number>-alpine` for the shape of a tag, or
`example.com/web:v*` for a team's own pattern.
"""

import re
from functools import lru_cache

from glowplug.events.triggers import Push
from glowplug.reconcile.pushes import is_about, matches
from glowplug.registry.reference import BadReference, ImageRef

FOLLOW_NOTHING = "none"

_NUMBER = "<number>"
_COMMIT = "<commit>"

# A commit stands between separators, or after the "g" of `git describe`. It may have only digits by chance.
_COMMIT_IN_TAG = re.compile(r"(?:(?<![A-Za-z0-9])|(?<=-g))[0-9a-f]{7,}(?![A-Za-z0-9])")
_NUMBER_IN_TAG = re.compile(r"[0-9]+")


def series_of(image: str, follow: str) -> str | None:
    """The series that may follow this image, if any. `follow` is the workload's annotation."""
    ref = ImageRef.parse(image)
    if follow == FOLLOW_NOTHING:
        return None
    if follow:
        return f"{ref.name}:{follow}"
    its_shape = shape(ref.tag)
    if its_shape == ref.tag:
        return None  # A tag such as `latest` moves, and has no successor.
    return f"{ref.name}:{its_shape}"


def shape(tag: str) -> str:
    """The tag with its numbers and commits taken out. The words and separators stay."""
    return _NUMBER_IN_TAG.sub(_NUMBER, _COMMIT_IN_TAG.sub(_COMMIT, tag))


def has_tag(series: str, tag: str) -> bool:
    pattern = series.rpartition(":")[2]
    if "<" in pattern:
        return bool(_shape_regex(pattern).fullmatch(tag))
    return matches(ImageRef.parse(series, patterns=True), tag)


def was_pushed_to(series: str, push: Push) -> bool:
    if push.repository not in series:
        return False  # This is much faster than what follows, and there may be thousands of series.
    return has_tag(series, push.tag) and is_about(push, with_tag(series, push.tag))


def with_tag(series: str, tag: str) -> ImageRef:
    name = series.rpartition(":")[0]
    return ImageRef.parse(name).with_tag(tag)


def is_tag_pattern(text: str) -> bool:
    try:
        return ImageRef.parse(f"any:{text}", patterns=True).tag == text
    except BadReference:
        return False


@lru_cache(maxsize=1024)
def _shape_regex(pattern: str) -> re.Pattern[str]:
    return re.compile(re.escape(pattern).replace(_NUMBER, "[0-9]+").replace(_COMMIT, "[0-9a-f]{7,}"))
