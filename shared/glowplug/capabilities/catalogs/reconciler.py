"""`catalogs`: the events that it cares about, and the rights that it needs."""

from collections.abc import Iterator

from glowplug.capabilities.catalogs import records, resource
from glowplug.capabilities.catalogs.checks import checks
from glowplug.capabilities.catalogs.observe import observe
from glowplug.capabilities.catalogs.plan import plan
from glowplug.capabilities.catalogs.settings import CatalogSettings
from glowplug.capabilities.catalogs.snapshot import Snapshot
from glowplug.capabilities.catalogs.status import status
from glowplug.capabilities.catalogs.teardown import teardown
from glowplug.cluster.kinds import POD, SECRET
from glowplug.events.triggers import Change, Push
from glowplug.reconcile import jobs
from glowplug.reconcile.pushes import is_about
from glowplug.reconcile.reconciler import READ, Interest, Permission, Reconciler


class Catalogs(Reconciler[CatalogSettings, Snapshot]):
    name = records.NAME
    settings = CatalogSettings
    interests = (Interest(resource.KIND),)

    observe = staticmethod(observe)
    plan = staticmethod(plan)
    status = staticmethod(status)
    teardown = staticmethod(teardown)
    checks = staticmethod(checks)

    def concerns(self, settings: CatalogSettings, trigger: Push | Change) -> bool:
        if isinstance(trigger, Change):
            return settings.objects
        # Only the cluster knows which images its Catalog objects name.
        return settings.objects or any(is_about(trigger, entry.ref) for entry in settings.images)

    def permissions(self, settings: CatalogSettings, namespace: str) -> Iterator[Permission]:
        if settings.objects:
            yield Permission(resource.KIND, READ)
            yield Permission(resource.KIND, ("patch",), subresource="status")
        named = {entry.pull_secret for entry in settings.images if settings.way(entry) == "registry"}
        if settings.objects and settings.unpack == "registry":
            yield Permission(SECRET, ("get",), namespace)  # A Catalog may name any of them.
        elif names := tuple(sorted(filter(None, named))):
            yield Permission(SECRET, ("get",), namespace, names)
        if settings.runs_jobs:
            yield from jobs.permissions(namespace)
            yield Permission(POD, ("get",), namespace, subresource="log")
            # A WebSocket starts as a GET, and from Kubernetes 1.35 needs `create` as well.
            yield Permission(POD, ("get", "create"), namespace, subresource="exec")


RECONCILER = Catalogs()
