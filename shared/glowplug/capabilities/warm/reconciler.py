"""`warm`: the events that it cares about, and the rights that it needs."""

from collections.abc import Iterator

from glowplug.capabilities.warm import manifests
from glowplug.capabilities.warm.checks import checks
from glowplug.capabilities.warm.demand import sources
from glowplug.capabilities.warm.demand.requests import REQUESTS_NAME
from glowplug.capabilities.warm.observe import observe
from glowplug.capabilities.warm.plan import COLD_NODES, PUSH_TO_WARM, plan
from glowplug.capabilities.warm.records import NAME
from glowplug.capabilities.warm.settings import WarmSettings
from glowplug.capabilities.warm.snapshot import Snapshot
from glowplug.capabilities.warm.status import status
from glowplug.capabilities.warm.teardown import teardown
from glowplug.cluster.kinds import CONFIG_MAP, NODE, POD, SECRET, Json
from glowplug.config.common import Common
from glowplug.events.triggers import Change, Push
from glowplug.reconcile import jobs
from glowplug.reconcile.reconciler import READ, Interest, Permission, Reconciler


class Warm(Reconciler[WarmSettings, Snapshot]):
    name = NAME
    settings = WarmSettings
    interests = (
        Interest(NODE),
        Interest(CONFIG_MAP, name_contains=REQUESTS_NAME, own_namespace=True),
        *map(Interest, sources.KINDS),
    )
    metrics = (PUSH_TO_WARM, COLD_NODES)

    observe = staticmethod(observe)
    plan = staticmethod(plan)
    status = staticmethod(status)
    teardown = staticmethod(teardown)
    checks = staticmethod(checks)

    def concerns(self, settings: WarmSettings, trigger: Push | Change) -> bool:
        if isinstance(trigger, Push) or trigger.resource in (NODE.plural, CONFIG_MAP.plural):
            return True  # Only the index knows all the images.
        queries = (source.query for rule in settings.rules for source in sources.sources_of(rule))
        return any(
            q.kind.plural == trigger.resource and q.namespace in ("", trigger.namespace) for q in queries
        )

    def permissions(self, settings: WarmSettings, namespace: str) -> Iterator[Permission]:
        is_marking = settings.gate or any(rule.label for rule in settings.rules)
        yield Permission(NODE, (*READ, "patch") if is_marking else READ)
        yield from jobs.permissions(namespace)
        yield Permission(POD, ("delete",), namespace)
        yield Permission(CONFIG_MAP, ("patch",), namespace, (REQUESTS_NAME,))  # For `glowplug warm`.
        if secrets := sorted({name for rule in settings.rules for name in rule.pull_secrets}):
            yield Permission(SECRET, ("get",), namespace, tuple(secrets))
        for rule in settings.rules:
            yield from (
                Permission(s.query.kind, ("list", "watch"), s.query.namespace)
                for s in sources.sources_of(rule)
            )

    def manifests(self, settings: WarmSettings, common: Common, namespace: str) -> list[Json]:
        gate = manifests.for_gate(settings.gate, common, namespace) if settings.gate else []
        return [*manifests.for_pipelines(namespace), *gate]


RECONCILER = Warm()
