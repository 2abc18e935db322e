"""One row for each catalog."""

from glowplug.capabilities.catalogs.records import plain_keys
from glowplug.capabilities.catalogs.snapshot import Seen, Snapshot
from glowplug.capabilities.catalogs.state import State
from glowplug.reconcile.reconciler import StatusRow


def status(snapshot: Snapshot) -> list[StatusRow]:
    return [
        _item(seen.name, _state(seen, snapshot.now))
        for seen in sorted(snapshot.catalogs, key=lambda s: s.name)
    ]


def _state(seen: Seen, now: float) -> State:
    return seen.record.value.following(seen.source, now)


def _item(name: str, state: State) -> StatusRow:
    content = state.content
    detail = f"{state.phase}, serving {content.counts} from {content.digest[:19]}" if content else state.phase
    return StatusRow(name, int(state.phase == "Unpacked"), 1, detail, plain_keys(state))
