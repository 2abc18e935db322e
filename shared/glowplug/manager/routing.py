"""From an invocation's hints to each capability's share of them."""

from collections.abc import Iterable, Sequence

from glowplug.events.triggers import Change, Push, Requeue, Tick, Trigger
from glowplug.manager.active_config import ActiveConfig
from glowplug.manager.capabilities import WARM, load
from glowplug.manager.configuration import Configuration
from glowplug.manager.interests import changes_orders

_MOST_CHANGES = 200  # Beyond this, looking at everything is cheaper.
_MOST_PUSHES = 400


def merge(triggers: Iterable[Trigger]) -> tuple[Trigger, ...]:
    """A bounded set of hints that covers them all. A tick covers changes, but a push also tells an order."""
    given = list(dict.fromkeys(triggers))
    changes = [trigger for trigger in given if isinstance(trigger, Change)]
    by_time = sorted((h for h in given if isinstance(h, Push)), key=lambda push: push.at or push.received)
    latest = {(push.name, push.tag or push.digest): push for push in by_time}
    pushes = [push for push in by_time if latest[push.name, push.tag or push.digest] is push]
    if Tick() in given or len(changes) > _MOST_CHANGES or len(pushes) > _MOST_PUSHES:
        return (Tick(), *pushes[-_MOST_PUSHES:])
    return (*pushes, *changes)


def route(
    orders: ActiveConfig, namespace: str, triggers: Sequence[Trigger], resumes: Sequence[Requeue]
) -> list[Requeue]:
    """At most one piece of work for each capability."""
    configuration = orders.configuration
    if not configuration:
        return []
    triggers = [configuration.common.resolve_alias(h) if isinstance(h, Push) else h for h in triggers]
    if orders.are_new or any(isinstance(h, Change) and changes_orders(h, namespace) for h in triggers):
        triggers.append(Tick())
    shares = {
        name: [trigger for trigger in triggers if _concerns(configuration, name, namespace, trigger)]
        for name in orders.capabilities
    }
    if any(shares[name] for name in configuration.producers):
        shares[WARM].append(Tick())
    work = []
    for name, share in shares.items():
        resumed = [resume for resume in resumes if resume.capability == name]
        idle = 0.0 if share else min((resume.idle for resume in resumed), default=0.0)
        if merged := merge([*share, *(trigger for resume in resumed for trigger in resume.triggers)]):
            work.append(Requeue(name, merged, idle, max((resume.lease for resume in resumed), default="")))
    return work


def _concerns(configuration: Configuration, name: str, namespace: str, trigger: Trigger) -> bool:
    if isinstance(trigger, Tick):
        return True
    if name not in configuration.settings:
        return False
    capability = load(name)
    if isinstance(trigger, Change) and not any(
        each.covers(trigger, namespace) for each in capability.interests
    ):
        return False
    return capability.concerns(configuration.settings[name], trigger)
