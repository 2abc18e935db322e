"""The row that `glowplug status` shows."""

from glowplug.capabilities.vmimages.snapshot import SUBJECT, World
from glowplug.reconcile.reconciler import Item


def status(world: World) -> list[Item]:
    built = [image.id for image in world.state.images]
    facts = {
        "wanted": world.wanted,
        "provider": world.provider,
        "vmType": world.settings.vm_type,
        "id": world.image_id,
        "built": built,
        "job": world.job.target.name if world.job else "",
    }
    total = int(bool(world.wanted and (world.settings.cloud(world.provider) or not world.provider)))
    return [Item(SUBJECT, total if world.image_id else 0, total, _detail(world, built), facts)]


def _detail(world: World, built: list[str]) -> str:
    if run := world.state.run:
        return f"building on {run.image.provider}" if run.verb == "create" else f"deleting {run.image.id}"
    if world.wanted is False:
        return f"not wanted; still to delete: {', '.join(built)}" if built else "not wanted"
    if world.image_id:
        return world.image_id if world.image_id in built else f"{world.image_id} (not built by Glowplug)"
    return "not built" if world.wanted and world.settings.cloud(world.provider) else "skipped"
