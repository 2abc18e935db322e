"""The rules of .indexignore files, as opm applies them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

if TYPE_CHECKING:
    from pathspec import Pattern

IGNORE_FILE = ".indexignore"


class IgnoreRule(Struct, frozen=True):
    prefix: str
    """The directory that the rule's file is in, with a trailing slash. It is empty at the top."""

    pattern: "Pattern"


def parse_rules(prefix: str, text: str) -> list[IgnoreRule]:
    # Most catalogs have no such file, and need not wait for this import.
    from pathspec import GitIgnoreSpec

    rules = []
    for line in text.splitlines():
        try:
            patterns = GitIgnoreSpec.from_lines([line]).patterns
        except ValueError:
            continue  # As in git, a malformed pattern matches nothing.
        for pattern in patterns:
            is_comment_or_blank = pattern.include is None
            if not is_comment_or_blank:
                rules.append(IgnoreRule(prefix, pattern))
    return rules


def is_ignored(path: str, rules: Sequence[IgnoreRule]) -> bool:
    """The last match wins. Unlike git, opm lets a pattern bring back a file from an ignored directory."""
    for rule in reversed(rules):
        if rule.pattern.match_file(path.removeprefix(rule.prefix)):
            return bool(rule.pattern.include)
    return False
