"""The rows that `glowplug status` shows: one for each registry."""

from glowplug.capabilities.pullsecrets.snapshot import ObservedRegistry, Snapshot
from glowplug.cluster.units import show_duration, show_time
from glowplug.reconcile.reconciler import StatusRow


def status(snapshot: Snapshot) -> list[StatusRow]:
    rows = []
    for registry in snapshot.registries:
        wanted = snapshot.grants.namespaces_for(registry.host)
        if wanted:
            rows.append(_row(snapshot, registry, wanted))
    return rows


def _row(snapshot: Snapshot, registry: ObservedRegistry, wanted: set[str]) -> StatusRow:
    intact = [existing for existing in snapshot.our_secrets(registry) if existing.token]
    ready = {existing.namespace for existing in intact if existing.expires > snapshot.now}
    earliest_expiry = min((existing.expires for existing in intact), default=None)
    return StatusRow(
        name=registry.host,
        ready=len(ready),
        total=len(wanted),
        detail=_detail(earliest_expiry, snapshot.now),
        facts={
            "expires": None if earliest_expiry is None else show_time(earliest_expiry),
            "lacking": sorted(wanted - ready),
        },
    )


def _detail(earliest_expiry: float | None, now: float) -> str:
    if earliest_expiry is None:
        return "no Secret yet"
    if earliest_expiry <= now:
        return "expired"
    return f"expires in {show_duration(earliest_expiry - now)}"
