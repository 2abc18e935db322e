"""Keeps a second copy of the record, and restores the record from it.

Other records can be rebuilt from the cluster. This one cannot: nothing else says which images Glowplug built,
so without it they would stay in the cloud for ever.

A pass does nothing else while the two differ. So whatever has happened outside the record is known to the
backup too, and restoring it is no worse than an invocation that died just before its last write.
"""

from glowplug.capabilities.vmimages.records import State
from glowplug.capabilities.vmimages.snapshot import SUBJECT
from glowplug.reconcile.plan import Step
from glowplug.reconcile.records import Record


def is_intact(record: Record[State]) -> bool:
    return record.exists and not record.is_damaged


def restore_step(record: Record[State], backup: Record[State]) -> Step | None:
    if is_intact(record) or not is_intact(backup):
        return None
    message = f"{record.target} was missing or damaged, and is restored from its backup"
    return Step(SUBJECT, "RecordRestored", record.save(backup.value), message)


def backup_step(record: Record[State], backup: Record[State]) -> Step | None:
    if not is_intact(record):
        return None
    save_backup = backup.save(record.value)
    if not save_backup:
        return None
    return Step(SUBJECT, "RecordBackedUp", save_backup)
