"""Sees a running Job to its end, and then removes the Jobs, their pods and the record.

Images stay in the cloud unless the user has asked for a purge.
"""

from glowplug.capabilities.vmimages.observe import read_record, take_snapshot
from glowplug.capabilities.vmimages.plan import work
from glowplug.capabilities.vmimages.runs import step
from glowplug.capabilities.vmimages.settings import VmImageSettings
from glowplug.capabilities.vmimages.snapshot import Snapshot
from glowplug.capabilities.vmimages.sweep import KEPT_PODS
from glowplug.reconcile.context import Context
from glowplug.reconcile.outcome import done
from glowplug.reconcile.plan import Plan


def teardown(ctx: Context) -> Plan:
    record = read_record(ctx)
    if not record.version:
        return Plan()
    # Any provider will do, and spares a read: each image has its own.
    settings = VmImageSettings.model_validate(record.value.settings | {"provider": "none"})
    return plan_teardown(take_snapshot(ctx, settings, wanted=False if ctx.purge else None))


def plan_teardown(snapshot: Snapshot) -> Plan:
    purging = snapshot.wanted is False and snapshot.state.images
    plan = work(snapshot, kept_pods=KEPT_PODS if purging else 0)
    if plan.steps or plan.outcomes or not snapshot.record.version:
        return plan
    images, forget = snapshot.state.images, snapshot.record.delete()
    if not images:
        return step("Removed", forget)
    # The record is about to go, so the log and an Event get the ids too.
    plan = step("Removed", forget, f"left in the cloud: {', '.join(image.id for image in images)}", snapshot)
    fix = "Delete it there once no peer pod needs it."
    plan.outcomes += [
        done(image.id, "ImageKept", f"it stays in {image.provider}", fix=fix) for image in images
    ]
    return plan
