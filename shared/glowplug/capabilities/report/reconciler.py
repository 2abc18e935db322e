"""The reconciler of `report`. Only ticks run it, so its work is imported late, and a push does not pay."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from glowplug.capabilities.report import metrics
from glowplug.capabilities.report.records import HISTORY, HISTORY_NAME, NAME
from glowplug.capabilities.report.settings import ReportSettings
from glowplug.cluster.kinds import EVENT, NODE, POD
from glowplug.reconcile.context import Context
from glowplug.reconcile.plan import Plan, Step
from glowplug.reconcile.reconciler import Permission, Reconciler, StatusRow

if TYPE_CHECKING:
    from glowplug.capabilities.report.snapshot import Snapshot


class Report(Reconciler[ReportSettings, "Snapshot"]):
    name = NAME
    settings = ReportSettings
    metrics = (metrics.STARTS, metrics.IMAGE_WAIT, metrics.PULLED_BYTES, metrics.SAVED_SECONDS)

    def permissions(self, settings: ReportSettings, namespace: str) -> Iterator[Permission]:
        yield Permission(EVENT, ("list",))
        yield Permission(POD, ("get", "list"))
        yield Permission(NODE, ("list",))

    def observe(self, ctx: Context, settings: ReportSettings) -> "Snapshot":
        from glowplug.capabilities.report.observe import observe

        return observe(ctx)

    def plan(self, snapshot: "Snapshot") -> Plan:
        from glowplug.capabilities.report.plan import plan

        return plan(snapshot)

    def status(self, snapshot: "Snapshot") -> list[StatusRow]:
        return []

    def summary(self, snapshot: "Snapshot") -> str:
        from glowplug.capabilities.report.status import summary

        return summary(snapshot)

    def teardown(self, ctx: Context) -> Plan:
        history = HISTORY.read(ctx, HISTORY_NAME)
        if not history.exists:
            return Plan()
        return Plan([Step(str(history.target), "Removed", history.delete())])


RECONCILER = Report()
