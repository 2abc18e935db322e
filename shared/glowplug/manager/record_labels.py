"""Records are listed by label, so one that has lost a label would never be read or removed again."""

from contextlib import suppress

from glowplug.cluster.kinds import CONFIG_MAP, Json
from glowplug.cluster.query import Query
from glowplug.errors import GlowplugError, OutOfTime
from glowplug.reconcile import ownership
from glowplug.reconcile.context import Context
from glowplug.reconcile.records import RECORD, TYPE, restore_labels


def restore_all(ctx: Context) -> None:
    """A failure is not worth stopping a tick for, since the next one tries again."""
    with suppress(GlowplugError, OutOfTime):
        for body in ctx.cluster.items(Query(CONFIG_MAP, ctx.namespace, metadata_only=True)):
            metadata = body["metadata"]
            wanted = _wanted_labels(metadata)
            present = metadata.get("labels") or {}
            if not wanted.items() <= present.items():
                restore_labels(ctx, metadata["name"], wanted)


def _wanted_labels(metadata: Json) -> dict[str, str]:
    annotations = metadata.get("annotations") or {}
    if TYPE not in annotations:
        return {}
    capability, _, name = annotations[TYPE].partition("/")
    return ownership.labels(capability) | {RECORD: name}
