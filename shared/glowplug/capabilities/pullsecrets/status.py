"""One row a registry, and what a person should know before pulls fail."""

from collections import defaultdict
from collections.abc import Iterator

from glowplug.capabilities.pullsecrets.snapshot import Host, Snapshot
from glowplug.cluster.units import show_duration, show_time
from glowplug.errors import GlowplugError
from glowplug.reconcile.outcome import Outcome, done, failed
from glowplug.reconcile.reconciler import StatusRow
from glowplug.wording import some

_WARN_AT = 0.625  # The share of a token's life: ECR's has 4.5 hours left then, and is 1.5 overdue.


def status(snapshot: Snapshot) -> list[StatusRow]:
    return [_row(snapshot, host) for host in snapshot.hosts if snapshot.demand.wanting(host.name)]


def warnings(snapshot: Snapshot) -> Iterator[Outcome]:
    if snapshot.looking:
        for host in snapshot.hosts:
            yield from _overdue(snapshot, host)
        yield from _stuck_pods(snapshot)


def _row(snapshot: Snapshot, host: Host) -> StatusRow:
    wanting = snapshot.demand.wanting(host.name)
    expiries = {held.target.namespace: held.expires for held in snapshot.ours(host) if held.stamp}
    ready = {namespace for namespace, expires in expiries.items() if expires > snapshot.now}
    first = min(expiries.values(), default=None)
    if first is None:
        detail = "no Secret yet"
    else:
        detail = f"expires in {show_duration(first - snapshot.now)}" if first > snapshot.now else "expired"
    facts = {"expires": first and show_time(first), "lacking": sorted(wanting - ready)}
    return StatusRow(host.name, len(ready), len(wanting), detail, facts)


def _overdue(snapshot: Snapshot, host: Host) -> Iterator[Outcome]:
    late = [held for held in snapshot.ours(host) if held.stamp and snapshot.now >= held.stamp.after(_WARN_AT)]
    if late:
        first, where = min(held.expires for held in late), some(held.target.namespace for held in late)
        reason = "ExpiresSoon" if first > snapshot.now else "Expired"
        message = f"not renewed in {where}; the first token's end is {show_time(first)}"
        yield failed(
            f"secret/{host.name}", reason, message, fix="Check that ticks run, then: glowplug doctor"
        )


def _stuck_pods(snapshot: Snapshot) -> Iterator[Outcome]:
    """A pod takes its ServiceAccount's pull Secrets when it is made, and only if it names none itself."""
    if isinstance(snapshot.pods, GlowplugError):
        yield done("pods", "NotChecked", str(snapshot.pods), fix=snapshot.pods.fix)
    elif not isinstance(snapshot.accounts, GlowplugError):
        listed = {
            (account.target.namespace, account.target.name): account.secrets for account in snapshot.accounts
        }
        stuck = defaultdict(list)
        for pod in snapshot.pods:
            for host in pod.hosts.intersection(listed.get((pod.namespace, pod.account), ())) - set(
                pod.secrets
            ):
                stuck[host].append(f"{pod.namespace}/{pod.name}")
        for host, pods in sorted(stuck.items()):
            message = f"cannot pull, and lack the Secret that their ServiceAccount has: {some(pods)}"
            fix = (
                "Delete them, so that they are made again. If they name imagePullSecrets, add this one there."
            )
            yield done(f"pods/{host}", "PodsStuck", message, fix=fix)
