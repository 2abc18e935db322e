"""Kubelets and runtimes read JSON with Go, which ignores the case of a field's name."""

from typing import Any


def fields(document: Any) -> dict[str, Any]:
    """An object's fields under lower-case names, without those that are null."""
    return {name.lower(): value for name, value in document.items() if value is not None}
