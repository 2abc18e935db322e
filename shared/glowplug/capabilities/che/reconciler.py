"""`che`: the events that it cares about, and the rights that it needs."""

from collections.abc import Iterator

from glowplug.capabilities.che import kinds
from glowplug.capabilities.che.checks import checks
from glowplug.capabilities.che.observe import observe
from glowplug.capabilities.che.plan import plan
from glowplug.capabilities.che.records import NAME, copy_name
from glowplug.capabilities.che.settings import CheSettings
from glowplug.capabilities.che.snapshot import World
from glowplug.capabilities.che.status import status
from glowplug.capabilities.che.teardown import teardown
from glowplug.capabilities.che.warm_feed import feed
from glowplug.cluster.kinds import DEPLOYMENT, SECRET
from glowplug.events.triggers import Change, Push
from glowplug.reconcile.context import Context, ImageSet
from glowplug.reconcile.reconciler import READ, Capability, Interest, Right

_KEEP = (*READ, "create", "patch", "delete")

# These have a role of their own. It stays when the mode changes, so that native mode can clean up.
_OLM_RIGHTS = (
    Right(kinds.CHE_CLUSTER, (*READ, "patch"), role="olm"),
    Right(kinds.PACKAGE_MANIFEST, ("get",), names=(kinds.PACKAGE,), role="olm"),
    Right(kinds.OPERATOR_GROUP, (*READ, "create"), role="olm"),
    Right(kinds.OPERATOR_GROUP, ("delete",), names=(kinds.PACKAGE,), role="olm"),
    Right(kinds.SUBSCRIPTION, (*READ, "create"), role="olm"),
    Right(kinds.SUBSCRIPTION, ("delete",), names=(kinds.PACKAGE,), role="olm"),
    Right(kinds.SERVICE_VERSION, ("get", "delete"), role="olm"),
    Right(kinds.PULLER, _KEEP, role="olm"),
)


class Che(Capability[CheSettings, World]):
    name = NAME
    settings = CheSettings
    interests = (
        Interest(kinds.CHE_CLUSTER),
        Interest(kinds.PULLER),
        Interest(DEPLOYMENT, name_contains=kinds.CHE_OPERATOR),
    )

    observe = staticmethod(observe)
    plan = staticmethod(plan)
    status = staticmethod(status)
    teardown = staticmethod(teardown)
    checks = staticmethod(checks)

    def concerns(self, settings: CheSettings, hint: Push | Change) -> bool:
        return isinstance(hint, Change) and (settings.mode == "olm" or hint.resource != kinds.PULLER.plural)

    def rights(self, settings: CheSettings, namespace: str) -> Iterator[Right]:
        yield Right(kinds.CHE_CLUSTER, READ)
        yield Right(DEPLOYMENT, READ, settings.operator_namespace or "", (kinds.CHE_OPERATOR,))
        if settings.mode == "olm":
            yield from _OLM_RIGHTS
        else:
            for key in settings.pull_secrets:
                home, _, name = key.partition("/")
                yield Right(SECRET, ("get",), home, (name,))
                yield Right(SECRET, _KEEP, namespace, (copy_name(key),))

    def feeds_warm(self, settings: CheSettings) -> bool:
        return settings.mode == "native"

    def image_sets(self, ctx: Context, settings: CheSettings) -> list[ImageSet]:
        return feed(ctx, settings)


CAPABILITY = Che()
