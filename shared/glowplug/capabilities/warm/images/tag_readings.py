"""The result of reading some of a pattern's tags at their registry."""

from collections.abc import Callable, Sequence

from msgspec import Struct, field

from glowplug.capabilities.warm.images.resolver import TagDetails
from glowplug.capabilities.warm.records import Problem


class TagReadings(Struct):
    """What a registry said about some tags. A tag that is in none of these fields does not exist."""

    images: dict[str, TagDetails] = field(default_factory=dict)

    artifacts: set[str] = field(default_factory=set)
    """Charts, signatures and the like."""

    failed: set[str] = field(default_factory=set)

    skipped: set[str] = field(default_factory=set)
    """Not asked about, for lack of time or because of a rate limit."""

    problem: Problem | None = None

    def is_unanswered(self, tag: str) -> bool:
        return tag in self.failed or tag in self.skipped

    def exists(self, tag: str) -> bool:
        return tag in self.images or tag in self.artifacts


ReadTags = Callable[[Sequence[str]], TagReadings]
