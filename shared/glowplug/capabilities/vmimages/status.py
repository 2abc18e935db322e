"""The row that `glowplug status` shows."""

from glowplug.capabilities.vmimages.snapshot import SUBJECT, Snapshot
from glowplug.reconcile.reconciler import StatusRow


def status(snapshot: Snapshot) -> list[StatusRow]:
    is_skipped = bool(snapshot.provider_name) and snapshot.provider is None
    total = 1 if snapshot.wanted and not is_skipped else 0
    ready = total if snapshot.image_id else 0
    if snapshot.wanted is False and snapshot.state.images:
        total = 1  # The image has yet to be deleted.
    job = snapshot.claimed_job
    row = StatusRow(
        name=SUBJECT,
        ready=ready,
        total=total,
        detail=_detail(snapshot),
        facts={
            "wanted": snapshot.wanted,
            "provider": snapshot.provider_name,
            "vmType": snapshot.settings.vm_type,
            "id": snapshot.image_id,
            "built": snapshot.state.image_ids,
            "job": job.target.name if job else "",
        },
    )
    return [row]


def _detail(snapshot: Snapshot) -> str:
    claim = snapshot.state.claim
    if claim and claim.verb == "create":
        return f"building on {claim.image.provider}"
    if claim:
        return f"deleting {claim.image.id}"

    built = snapshot.state.image_ids
    if snapshot.wanted is False and built:
        return f"not wanted; still to delete: {', '.join(built)}"
    if snapshot.wanted is False:
        return "not wanted"

    if snapshot.image_id in built:
        return snapshot.image_id
    if snapshot.image_id:
        return f"{snapshot.image_id} (not built by Glowplug)"
    if snapshot.wanted and snapshot.provider:
        return "not built"
    return "skipped"
