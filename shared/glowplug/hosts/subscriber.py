"""`serve --pull`: takes events from a Pub/Sub subscription or an SQS queue."""

from collections.abc import Sequence
from threading import Event

from glowplug.clouds.queues import RETRY_SECONDS, Message, Subscription
from glowplug.errors import GlowplugError
from glowplug.events.triggers import Change, Push, Requeue, Tick
from glowplug.hosts.failures import log_failure
from glowplug.hosts.incoming import parse_for
from glowplug.hosts.instance import Instance
from glowplug.hosts.workqueue import WorkQueue

# Receiving may return at once without messages, and must not be repeated in a tight loop.
_IDLE_SECONDS = 0.2


class Subscriber:
    def __init__(self, instance: Instance, subscription: Subscription, queue: WorkQueue) -> None:
        self._instance = instance
        self._subscription = subscription
        self._queue = queue

    def run(self, stopping: Event) -> None:
        while not stopping.is_set():
            try:
                self._receive(stopping)
            except Exception as error:
                log_failure(error)
                stopping.wait(RETRY_SECONDS)

    def _receive(self, stopping: Event) -> None:
        messages = self._subscription.receive()
        if not messages or stopping.is_set():
            stopping.wait(_IDLE_SECONDS)
            return
        failed = self._handle(messages)
        done = [message for message in messages if message not in failed]
        self._subscription.settle(done, failed)

    def _handle(self, messages: Sequence[Message]) -> list[Message]:
        """Handles the whole batch at once. Returns the messages that must be delivered again."""
        triggers: list[Push | Change] = []
        worth_retrying = []
        for message in messages:
            event = parse_for("push", message.body, message.attributes)
            if event.triggers:
                worth_retrying.append(message)
            for trigger in event.triggers:
                if isinstance(trigger, Tick | Requeue):
                    # These can take minutes, by when the message would have been delivered again.
                    self._queue.put(trigger)
                else:
                    triggers.append(trigger)

        has_pushes = any(isinstance(trigger, Push) for trigger in triggers)
        function = "push" if has_pushes else "audit"
        try:
            self._instance.handle(function, triggers, messages[0].id)
        except GlowplugError:
            return worth_retrying
        return []
