"""Decides which capability gets which of an invocation's triggers."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from glowplug.events.triggers import Change, Push, Requeue, Tick, Trigger
from glowplug.manager.active_config import ActiveConfig
from glowplug.manager.capabilities import WARM, load
from glowplug.manager.interests import changes_config

# With more changes than this, looking at everything is cheaper.
_MOST_CHANGES = 200
_MOST_PUSHES = 400


class Work(Struct, frozen=True):
    """What one capability has to do in an invocation: its fresh triggers, and those of its Requeues."""

    capability: str
    triggers: tuple[Trigger, ...]

    idle: float
    """For how many seconds it has made no progress."""

    lease: str
    """The holder of a lease that came with a Requeue, and that this invocation takes over."""


def route(
    config: ActiveConfig, namespace: str, triggers: Sequence[Trigger], requeues: Sequence[Requeue]
) -> list[Work]:
    """Returns at most one piece of work for each capability."""
    if not config.configuration:
        return []

    candidates: list[Trigger] = []
    for trigger in triggers:
        if isinstance(trigger, Push):
            trigger = config.configuration.common.resolve_alias(trigger)
        candidates.append(trigger)
    config_was_written = any(changes_config(trigger, namespace) for trigger in _changes(triggers))
    if config.is_new or config_was_written:
        candidates.append(Tick())

    triggers_of = {}
    for name in config.capabilities:
        triggers_of[name] = [trigger for trigger in candidates if _concerns(config, name, namespace, trigger)]
    demands_may_have_changed = any(triggers_of[name] for name in config.configuration.producers)
    if demands_may_have_changed:
        triggers_of[WARM].append(Tick())

    all_work = []
    for name, own_triggers in triggers_of.items():
        own_requeues = [requeue for requeue in requeues if requeue.capability == name]
        work = _join(name, own_triggers, own_requeues)
        if work.triggers:
            all_work.append(work)
    return all_work


def merge_requeues(requeues: Sequence[Requeue]) -> Requeue:
    """Joins several Requeues for the same capability."""
    work = _join(requeues[0].capability, (), requeues)
    return Requeue(work.capability, work.triggers, work.idle, work.lease)


def _join(capability: str, fresh_triggers: Sequence[Trigger], requeues: Sequence[Requeue]) -> Work:
    triggers = list(fresh_triggers)
    lease = ""
    for requeue in requeues:
        triggers += requeue.triggers
        lease = requeue.lease or lease

    idle = 0.0
    if requeues and not fresh_triggers:
        idle = min(requeue.idle for requeue in requeues)
    return Work(capability, merge(triggers), idle, lease)


def merge(triggers: Iterable[Trigger]) -> tuple[Trigger, ...]:
    """A bounded set of triggers that covers all of these.

    A Tick covers every Change. It does not replace the pushes, which tell in what order tags were pushed.
    """
    distinct = list(dict.fromkeys(triggers))
    changes = _changes(distinct)
    pushes = _latest_pushes(distinct)
    is_flood = len(changes) > _MOST_CHANGES or len(pushes) > _MOST_PUSHES
    if is_flood or Tick() in distinct:
        return (Tick(), *pushes[-_MOST_PUSHES:])
    return (*pushes, *changes)


def _changes(triggers: Iterable[Trigger]) -> list[Change]:
    return [trigger for trigger in triggers if isinstance(trigger, Change)]


def _latest_pushes(triggers: Iterable[Trigger]) -> list[Push]:
    """The last push of each tag, oldest first."""
    pushes = [trigger for trigger in triggers if isinstance(trigger, Push)]
    pushes.sort(key=lambda push: push.at or push.received)
    latest: dict[tuple[str, str], Push] = {}
    for push in pushes:
        key = (push.name, push.tag or push.digest)
        latest.pop(key, None)  # So that the later push moves to the end.
        latest[key] = push
    return list(latest.values())


def _concerns(config: ActiveConfig, capability: str, namespace: str, trigger: Trigger) -> bool:
    if isinstance(trigger, Tick):
        return True
    if not config.is_on(capability):
        return False
    reconciler = load(capability)
    if isinstance(trigger, Change):
        is_of_interest = any(interest.covers(trigger, namespace) for interest in reconciler.interests)
        if not is_of_interest:
            return False
    return reconciler.concerns(config.settings[capability], trigger)
