"""Waits for a running Job to end, and then removes the Jobs, their pods and the record.

The images stay in the cloud, unless the user has asked to delete them too.
"""

from glowplug.capabilities.vmimages.backup import backup_step, is_intact, restore_step
from glowplug.capabilities.vmimages.claims import one_step
from glowplug.capabilities.vmimages.cleanup import KEPT_PODS
from glowplug.capabilities.vmimages.observe import read_backup, read_record, take_snapshot
from glowplug.capabilities.vmimages.plan import plan_work
from glowplug.capabilities.vmimages.settings import VmImageSettings
from glowplug.capabilities.vmimages.snapshot import Snapshot
from glowplug.reconcile.context import Context
from glowplug.reconcile.outcome import done
from glowplug.reconcile.plan import Plan


def teardown(ctx: Context) -> Plan:
    record = read_record(ctx)
    if not is_intact(record):
        restore = restore_step(record, read_backup(ctx))
        return Plan([restore] if restore else [])

    # Each image knows its own provider. Naming one here saves asking the cluster for it.
    settings = VmImageSettings.model_validate(record.value.settings | {"provider": "none"})
    wanted = False if ctx.purge else None
    return _plan_teardown(take_snapshot(ctx, settings, wanted))


def _plan_teardown(snapshot: Snapshot) -> Plan:
    repair = restore_step(snapshot.record, snapshot.backup)
    # A missing backup is not made again, because another invocation may just be removing both.
    if repair is None and snapshot.backup.exists:
        repair = backup_step(snapshot.record, snapshot.backup)
    if repair:
        return Plan([repair])

    # While images remain to be deleted, a person may need the log of a delete Job that failed.
    is_deleting_images = snapshot.wanted is False and snapshot.state.images
    plan = plan_work(snapshot, kept_pods=KEPT_PODS if is_deleting_images else 0)
    is_busy = plan.steps or plan.outcomes
    if is_busy or not snapshot.record.exists:
        return plan
    return _remove_record(snapshot)


def _remove_record(snapshot: Snapshot) -> Plan:
    # The backup goes first, or the next pass would restore the record from it.
    delete_record = snapshot.backup.delete() + snapshot.record.delete()
    if not snapshot.state.images:
        return one_step("Removed", delete_record)

    # After this, only the log and an Event say which images Glowplug built.
    message = f"left in the cloud: {', '.join(snapshot.state.image_ids)}"
    plan = one_step("Removed", delete_record, message, about=snapshot.peer.config)
    for image in snapshot.state.images:
        fix = "Delete it there once no peer pod needs it."
        plan.outcomes.append(done(image.id, "ImageKept", f"it stays in {image.provider}", fix=fix))
    return plan
