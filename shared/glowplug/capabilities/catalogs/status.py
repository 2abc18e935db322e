"""The rows of `glowplug status`, one for each catalog."""

from glowplug.capabilities.catalogs.records import plain_keys
from glowplug.capabilities.catalogs.snapshot import ObservedCatalog, Snapshot
from glowplug.reconcile.reconciler import StatusRow

_SHORT_DIGEST_LENGTH = len("sha256:") + 12


def status(snapshot: Snapshot) -> list[StatusRow]:
    catalogs = sorted(snapshot.catalogs, key=lambda catalog: catalog.name)
    return [_row(catalog, snapshot.now) for catalog in catalogs]


def _row(catalog: ObservedCatalog, now: float) -> StatusRow:
    # If the source has changed since the last pass, the stored phase no longer holds.
    state = catalog.record.value.with_source(catalog.source, now)
    detail: str = state.phase
    if state.content:
        detail += f", serving {state.content.counts} from {state.content.digest[:_SHORT_DIGEST_LENGTH]}"
    return StatusRow(
        name=catalog.name,
        ready=1 if state.phase == "Unpacked" else 0,
        total=1,
        detail=detail,
        facts=plain_keys(state),
    )
