"""Takes events from a Pub/Sub subscription or an SQS queue, for a cluster with no way in."""

from collections.abc import Sequence
from itertools import chain
from threading import Event

from glowplug.clouds.queues import RETRY_SECONDS, Message, Subscription
from glowplug.errors import GlowplugError
from glowplug.events.triggers import Change, Push, Requeue, Tick
from glowplug.hosts.instance import Instance, read_for, report
from glowplug.hosts.workqueue import Backlog

_EMPTY_SECONDS = 0.2  # A pull may come back empty at once.


def pull(instance: Instance, subscription: Subscription, backlog: Backlog, stopping: Event) -> None:
    while not stopping.is_set():
        try:
            if not (messages := subscription.receive()):
                stopping.wait(_EMPTY_SECONDS)
            elif not stopping.is_set():
                again = _handle(instance, backlog, messages)
                subscription.settle([message for message in messages if message not in again], again)
        except Exception as error:
            report(error)
            stopping.wait(RETRY_SECONDS)


def _handle(instance: Instance, backlog: Backlog, messages: Sequence[Message]) -> list[Message]:
    """One pass for the whole batch. Returns the messages that must come again."""
    found = [read_for("push", message.body, message.attributes).triggers for message in messages]
    triggers: list[Push | Change] = []
    for trigger in chain.from_iterable(found):
        if isinstance(trigger, Tick | Requeue):
            backlog.put(trigger)  # These can take minutes, far longer than a message is ours.
        else:
            triggers.append(trigger)
    function = "audit" if all(isinstance(trigger, Change) for trigger in triggers) else "push"
    try:
        instance.handle(function, triggers, messages[0].id)
    except GlowplugError:
        return [message for message, some in zip(messages, found, strict=True) if some]
    return []
