"""Which changes in the cluster matter. Audit filters and watches are both derived from this."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from glowplug.cluster.kinds import CONFIG_MAP
from glowplug.cluster.query import Query
from glowplug.deadline import Deadline
from glowplug.events.triggers import Change
from glowplug.manager import active_config
from glowplug.manager.capabilities import CAPABILITIES, load
from glowplug.manager.configuration import CONFIG_NAME
from glowplug.manager.connection import Connection
from glowplug.manager.records import PAUSE, name_of
from glowplug.reconcile.reconciler import Interest, Permission

_READ_SECONDS = 30
_CONFIG_NAMES = (CONFIG_NAME, name_of(PAUSE))
_OWN_CONFIG_MAPS = Interest(CONFIG_MAP, name_contains=CONFIG_NAME, own_namespace=True)


@cache
def all_interests() -> list[Interest]:
    interests = [_OWN_CONFIG_MAPS]
    for name in CAPABILITIES:
        interests += load(name).interests
    return list(dict.fromkeys(interests))


def may_matter(change: Change, namespace: str) -> bool:
    """Decides without the configuration, so that the noise of an audit stream costs no API call."""
    if change.own:
        return False
    interests = _interests_by_resource().get(change.resource, ())
    return any(interest.covers(change, namespace) for interest in interests)


def changes_config(change: Change, namespace: str) -> bool:
    """Whether it may have written the configuration or the pause."""
    if not _OWN_CONFIG_MAPS.covers(change, namespace):
        return False
    return not change.name or change.name in _CONFIG_NAMES


def watches(connection: Connection) -> list[Query]:
    """What `serve --watch` can follow, with the permissions that the present configuration comes with."""
    namespace = connection.namespace
    with connection.open(Deadline(_READ_SECONDS)) as ctx:
        config = active_config.read(ctx)

    queries = [Query(CONFIG_MAP, namespace, name) for name in _CONFIG_NAMES]
    for name, settings in config.settings.items():
        reconciler = load(name)
        permissions = list(reconciler.permissions(settings, namespace))
        permissions.append(Permission(CONFIG_MAP, ("watch",), namespace))
        for interest in reconciler.interests:
            queries += _allowed_watches(interest, permissions, namespace)
    return list(dict.fromkeys(queries))


@cache
def _interests_by_resource() -> dict[str, list[Interest]]:
    by_resource = defaultdict(list)
    for interest in all_interests():
        by_resource[interest.kind.plural].append(interest)
    return dict(by_resource)


def _allowed_watches(
    interest: Interest, permissions: Sequence[Permission], own_namespace: str
) -> list[Query]:
    queries = []
    for permission in permissions:
        is_same_resource = permission.kind == interest.kind and not permission.subresource
        if not is_same_resource or "watch" not in permission.verbs:
            continue

        namespace = permission.namespace
        if interest.own_namespace:
            if namespace not in ("", own_namespace):
                continue
            namespace = own_namespace

        if not permission.names:
            queries.append(Query(interest.kind, namespace))
        for name in permission.names:
            if interest.name_contains in name:
                queries.append(Query(interest.kind, namespace, name))
    return queries
