"""Which changes in the cluster matter. Audit filters and watches are both derived from this."""

from collections.abc import Iterable, Iterator
from functools import cache

from glowplug.cluster.kinds import CONFIG_MAP
from glowplug.cluster.query import Query
from glowplug.deadline import Deadline
from glowplug.events.triggers import Change
from glowplug.manager import active_config as orders
from glowplug.manager.capabilities import CAPABILITIES, load
from glowplug.manager.configuration import CONFIG_NAME
from glowplug.manager.connection import Connection
from glowplug.manager.records import PAUSE, name_of
from glowplug.reconcile.reconciler import Interest, Permission

_ORDERS = (CONFIG_NAME, name_of(PAUSE))
_OWN = Interest(CONFIG_MAP, name_contains=CONFIG_NAME, own_namespace=True)


@cache
def all_interests() -> list[Interest]:
    declared = (interest for name in CAPABILITIES for interest in load(name).interests)
    return list(dict.fromkeys([_OWN, *declared]))


def may_matter(change: Change, namespace: str) -> bool:
    """Decided without the configuration, so that the stream's noise costs no API call."""
    interests = _by_resource().get(change.resource, ())
    return not change.own and any(interest.covers(change, namespace) for interest in interests)


def changes_orders(change: Change, namespace: str) -> bool:
    return _OWN.covers(change, namespace) and change.name in (*_ORDERS, "")


def watches(connection: Connection) -> list[Query]:
    """What `serve --watch` can follow, with the rights that the present configuration comes with."""
    with connection.open(Deadline(30)) as ctx:
        configuration = orders.read(ctx).configuration
    queries = [Query(CONFIG_MAP, connection.namespace, name) for name in _ORDERS]
    for name, settings in (configuration.settings if configuration else {}).items():
        capability = load(name)
        permissions = [
            *capability.permissions(settings, connection.namespace),
            Permission(CONFIG_MAP, ("watch",), connection.namespace),
        ]
        queries += _watchable(capability.interests, permissions, connection.namespace)
    return list(dict.fromkeys(queries))


@cache
def _by_resource() -> dict[str, list[Interest]]:
    found: dict[str, list[Interest]] = {}
    for interest in all_interests():
        found.setdefault(interest.kind.plural, []).append(interest)
    return found


def _watchable(
    interests: Iterable[Interest], permissions: list[Permission], namespace: str
) -> Iterator[Query]:
    for interest in interests:
        for permission in permissions:
            if permission.kind != interest.kind or permission.subresource or "watch" not in permission.verbs:
                continue
            if interest.own_namespace and permission.namespace not in ("", namespace):
                continue
            scope = namespace if interest.own_namespace else permission.namespace
            names = (
                [name for name in permission.names if interest.name_contains in name]
                if permission.names
                else [""]
            )
            yield from (Query(interest.kind, scope, name) for name in names)
