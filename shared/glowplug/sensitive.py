"""Keeps secrets out of logs, tracebacks and the output of failed tests."""

from msgspec import Struct


class Sensitive(Struct, frozen=True):
    """A value that may hold a secret. Its `repr` shows none of its fields."""

    def __repr__(self) -> str:
        return f"{type(self).__name__}(...)"
