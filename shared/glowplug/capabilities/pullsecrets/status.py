"""One row a registry, and what a person should know before pulls fail."""

from collections import defaultdict
from collections.abc import Iterator

from glowplug.capabilities.pullsecrets.snapshot import Host, World
from glowplug.cluster.units import show_duration, show_time
from glowplug.errors import GlowplugError
from glowplug.reconcile.outcome import Outcome, done, failed
from glowplug.reconcile.reconciler import Item
from glowplug.wording import some

_WARN_AT = 0.625  # The share of a token's life: ECR's has 4.5 hours left then, and is 1.5 overdue.


def status(world: World) -> list[Item]:
    return [_row(world, host) for host in world.hosts if world.demand.wanting(host.name)]


def warnings(world: World) -> Iterator[Outcome]:
    if world.looking:
        for host in world.hosts:
            yield from _overdue(world, host)
        yield from _stuck_pods(world)


def _row(world: World, host: Host) -> Item:
    wanting = world.demand.wanting(host.name)
    expiries = {held.target.namespace: held.expires for held in world.ours(host) if held.stamp}
    ready = {namespace for namespace, expires in expiries.items() if expires > world.now}
    first = min(expiries.values(), default=None)
    if first is None:
        detail = "no Secret yet"
    else:
        detail = f"expires in {show_duration(first - world.now)}" if first > world.now else "expired"
    facts = {"expires": first and show_time(first), "lacking": sorted(wanting - ready)}
    return Item(host.name, len(ready), len(wanting), detail, facts)


def _overdue(world: World, host: Host) -> Iterator[Outcome]:
    late = [held for held in world.ours(host) if held.stamp and world.now >= held.stamp.after(_WARN_AT)]
    if late:
        first, where = min(held.expires for held in late), some(held.target.namespace for held in late)
        reason = "ExpiresSoon" if first > world.now else "Expired"
        message = f"not renewed in {where}; the first token's end is {show_time(first)}"
        yield failed(
            f"secret/{host.name}", reason, message, fix="Check that ticks run, then: glowplug doctor"
        )


def _stuck_pods(world: World) -> Iterator[Outcome]:
    """A pod takes its ServiceAccount's pull Secrets when it is made, and only if it names none itself."""
    if isinstance(world.pods, GlowplugError):
        yield done("pods", "NotChecked", str(world.pods), fix=world.pods.fix)
    elif not isinstance(world.accounts, GlowplugError):
        listed = {
            (account.target.namespace, account.target.name): account.secrets for account in world.accounts
        }
        stuck = defaultdict(list)
        for pod in world.pods:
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
