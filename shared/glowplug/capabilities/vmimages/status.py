"""The row that `glowplug status` shows."""

from glowplug.capabilities.vmimages.snapshot import SUBJECT, Snapshot
from glowplug.reconcile.reconciler import StatusRow


def status(snapshot: Snapshot) -> list[StatusRow]:
    built = [image.id for image in snapshot.state.images]
    facts = {
        "wanted": snapshot.wanted,
        "provider": snapshot.provider,
        "vmType": snapshot.settings.vm_type,
        "id": snapshot.image_id,
        "built": built,
        "job": snapshot.job.target.name if snapshot.job else "",
    }
    total = int(
        bool(snapshot.wanted and (snapshot.settings.cloud(snapshot.provider) or not snapshot.provider))
    )
    return [StatusRow(SUBJECT, total if snapshot.image_id else 0, total, _detail(snapshot, built), facts)]


def _detail(snapshot: Snapshot, built: list[str]) -> str:
    if run := snapshot.state.run:
        return f"building on {run.image.provider}" if run.verb == "create" else f"deleting {run.image.id}"
    if snapshot.wanted is False:
        return f"not wanted; still to delete: {', '.join(built)}" if built else "not wanted"
    if snapshot.image_id:
        return (
            snapshot.image_id
            if snapshot.image_id in built
            else f"{snapshot.image_id} (not built by Glowplug)"
        )
    return "not built" if snapshot.wanted and snapshot.settings.cloud(snapshot.provider) else "skipped"
