"""Why `auto` wants each image, in words for status and the dry run."""

from collections import defaultdict
from collections.abc import Mapping

from glowplug.capabilities.warm.auto import usage
from glowplug.capabilities.warm.auto.demands import Role, needs_of
from glowplug.capabilities.warm.auto.records import NamespaceWorkloads, Use
from glowplug.cluster.units import show_seconds
from glowplug.wording import some

_PHRASES = {
    Role.REQUESTED: "requested for",
    Role.NEXT: "the next version of",
    Role.RUNNING: "named by",
    Role.PREVIOUS: "the previous version of",
}


def reasons(namespaces: Mapping[str, NamespaceWorkloads], now: float) -> dict[str, str]:
    """By reference."""
    owners: dict[str, dict[Role, set[str]]] = defaultdict(lambda: defaultdict(set))
    uses: dict[str, list[Use]] = defaultdict(list)
    for name, namespace in namespaces.items():
        for workload in namespace.workloads:
            for need in needs_of(name, namespace, workload):
                if workload.use:
                    uses[need.ref].append(workload.use)
                # The name of a use or a request is only a hash, so its namespace says more.
                has_readable_name = need.role not in (Role.USED, Role.REQUESTED)
                owners[need.ref][need.role].add(f"{name}/{workload.name}" if has_readable_name else name)

    found = {}
    for ref, by_role in owners.items():
        parts = [f"{_PHRASES[role]} {some(by_role[role], most=2)}" for role in _PHRASES if role in by_role]
        if ref in uses:
            parts.append(_of_uses(uses[ref], some(by_role[Role.USED], most=2), now))
        found[ref] = "; ".join(parts)
    return found


def _of_uses(uses: list[Use], namespaces: str, now: float) -> str:
    count = round(sum(usage.count_at(use, now) for use in uses))
    times = f"about {count:,} times" if count > 1 else "about once"
    text = f"used {times} lately in {namespaces}"
    if seconds := max(use.seconds for use in uses):
        text += f", where a cold start waits {show_seconds(seconds)}"
    return text
