"""Which of an image's platforms a node can run, and which it prefers."""

from msgspec import Struct

_EXACT_MATCH = 0
_LAST_RESORT = 99

# The variants that a node of each architecture runs, the best first.
_VARIANTS = {
    "amd64": ["", "v1"],
    "arm64": ["", "v8", "v8.0"],
    "arm": ["v7", "", "v6", "v5"],
}

# If an index has nothing better, containerd takes a 32-bit image for a 64-bit node.
_FALLBACKS = {"amd64": "386", "arm64": "arm"}
_FALLBACK_PENALTY = 10

# Other names that containerd accepts, each with its architecture and variant.
_ALIASES = {
    "x86_64": ("amd64", ""),
    "x86-64": ("amd64", ""),
    "i386": ("386", ""),
    "aarch64": ("arm64", ""),
    "armhf": ("arm", "v7"),
    "armel": ("arm", "v6"),
}


class _Platform(Struct, frozen=True):
    os: str
    architecture: str = ""
    variant: str = ""

    @staticmethod
    def parse(text: str) -> "_Platform":
        parts = text.split("/")
        return _Platform(*parts[:3])

    def runnable_variants(self) -> list[str]:
        variants = _VARIANTS.get(self.architecture, [""])
        if self.architecture != "arm" or self.variant in ("", "v7"):
            return variants
        return [variant for variant in variants if variant and variant <= self.variant]


def normalised(system: str, architecture: str, variant: str) -> str:
    architecture = architecture.lower()
    architecture, implied_variant = _ALIASES.get(architecture, (architecture, ""))
    variant = implied_variant or variant.lower()
    if variant[:1].isdigit():
        variant = f"v{variant}"
    return "/".join(filter(None, [system.lower() or "linux", architecture, variant]))


def rank(image_platform: str, node_platform: str) -> int | None:
    """How well an image suits a node. Lower is better, and None means that the node cannot run it."""
    if image_platform == node_platform:
        return _EXACT_MATCH
    if not image_platform:
        return _LAST_RESORT  # Runtimes take an image that names no platform, if there is no other.

    image = _Platform.parse(image_platform)
    node = _Platform.parse(node_platform)
    if image.architecture == _FALLBACKS.get(node.architecture):
        as_fallback = rank(image_platform, f"{node.os}/{image.architecture}")
        return None if as_fallback is None else _FALLBACK_PENALTY + as_fallback
    if image.os != node.os or image.architecture != node.architecture:
        return None
    variants = node.runnable_variants()
    if image.variant not in variants:
        return None
    return 1 + variants.index(image.variant)
