"""`vmImages`: the events that it cares about, and the rights that it needs."""

from collections.abc import Iterator

from glowplug.capabilities.vmimages import openshift
from glowplug.capabilities.vmimages.checks import checks
from glowplug.capabilities.vmimages.observe import observe
from glowplug.capabilities.vmimages.plan import plan
from glowplug.capabilities.vmimages.records import NAME
from glowplug.capabilities.vmimages.settings import VmImageSettings
from glowplug.capabilities.vmimages.snapshot import PEER_CONFIG, PEER_SECRET, Snapshot
from glowplug.capabilities.vmimages.status import status
from glowplug.capabilities.vmimages.teardown import teardown
from glowplug.cluster.kinds import CONFIG_MAP, JOB, NAMESPACE, POD, SECRET
from glowplug.events.triggers import Change, Push
from glowplug.reconcile import jobs
from glowplug.reconcile.reconciler import READ, Interest, Permission, Reconciler


class VmImages(Reconciler[VmImageSettings, Snapshot]):
    name = NAME
    settings = VmImageSettings
    interests = (
        Interest(openshift.KATA_CONFIG),
        Interest(CONFIG_MAP, name_contains=PEER_CONFIG),
        Interest(SECRET, name_contains=PEER_SECRET),
    )

    observe = staticmethod(observe)
    plan = staticmethod(plan)
    status = staticmethod(status)
    teardown = staticmethod(teardown)
    checks = staticmethod(checks)

    def concerns(self, settings: VmImageSettings, trigger: Push | Change) -> bool:
        if not isinstance(trigger, Change):
            return False
        if trigger.resource == openshift.KATA_CONFIG.plural:
            return settings.state == "auto"
        return trigger.namespace == settings.namespace

    def permissions(self, settings: VmImageSettings, namespace: str) -> Iterator[Permission]:
        there = settings.namespace
        yield from jobs.permissions(there)
        yield Permission(JOB, ("patch",), there)
        yield Permission(POD, ("patch", "delete"), there)
        yield Permission(POD, ("get",), there, subresource="log")
        yield Permission(CONFIG_MAP, (*READ, "patch"), there, (PEER_CONFIG,))
        yield Permission(SECRET, READ, there, (PEER_SECRET,))
        yield Permission(NAMESPACE, ("get",), names=(there,))
        if settings.state == "auto":
            yield Permission(openshift.KATA_CONFIG, ("list", "watch"))
        asked = [] if settings.provider else [openshift.PLATFORM]
        asked += [openshift.WORKER_FIPS, openshift.INSTALL_CONFIG] if settings.fips is None else []
        for target in asked:
            yield Permission(target.kind, ("get",), target.namespace, (target.name,))


RECONCILER = VmImages()
