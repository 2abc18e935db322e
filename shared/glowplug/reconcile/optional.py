"""Reads that an earlier release's RBAC does not allow, and that Glowplug can do without."""

from collections.abc import Callable
from typing import TypeVar

from msgspec import Struct, field

from glowplug.cluster.errors import Forbidden
from glowplug.cluster.kinds import Json, Kind
from glowplug.cluster.query import Query
from glowplug.reconcile.context import Context

T = TypeVar("T")


class _Refused(Struct):
    kinds: set[Kind] = field(default_factory=set)


def read_if_allowed(ctx: Context, query: Query, parse: Callable[[Json], T]) -> list[T]:
    """Returns nothing if RBAC refuses. The invocation then does not ask for that kind again."""
    refused = ctx.cache.get(_Refused)
    if query.kind in refused.kinds:
        return []
    try:
        return ctx.informers.parsed(query, parse)
    except Forbidden:
        refused.kinds.add(query.kind)
        return []
