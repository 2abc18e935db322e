"""For a dry run: every pull that is due, of which the plan's Jobs are only the first wave."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from glowplug.capabilities.warm.auto.reasons import reasons
from glowplug.capabilities.warm.nodes.state import NodeState
from glowplug.capabilities.warm.records import NAME
from glowplug.capabilities.warm.snapshot import Snapshot
from glowplug.cluster.units import show_bytes
from glowplug.reconcile.outcome import Outcome, done
from glowplug.wording import some


def forecast(snapshot: Snapshot, states: Sequence[NodeState]) -> list[Outcome]:
    alike = defaultdict(list)
    for state in states:
        if not state.node.skip_reason:
            alike[state.node_class, state.record.image_keys].append(state.node.name)

    nodes: dict[str, list[str]] = defaultdict(list)
    sizes: Counter[str] = Counter()
    for (node_class, image_keys), names in alike.items():
        on_node = node_class.usage_of(image_keys)
        for image in node_class.missing_images(image_keys):
            nodes[image.ref] += names
            sizes[image.ref] += on_node.cost(image.layers) * len(names)
            on_node.add(image.layers)
    if not nodes:
        return []

    why = reasons(snapshot.index.namespaces, snapshot.now)
    outcomes = []
    for ref, names in nodes.items():
        message = f"{show_bytes(sizes[ref])} in all, to {len(names):,} of the nodes: {some(names, most=5)}"
        if ref in why:
            message += f" ({why[ref]})"
        outcomes.append(done(ref, "WouldPull", message))
    total = f"{show_bytes(sizes.total())}, with each shared layer counted once for a node"
    max_daily_bytes = snapshot.auto.max_daily_bytes if snapshot.auto else None
    if max_daily_bytes is not None:
        total += f"; auto pulls at most {show_bytes(max_daily_bytes)} a day"
    return [*outcomes, done(NAME, "WouldPullInAll", total)]
