"""One interface for Pub/Sub and SQS. Every call has a timeout and leaves no thread running."""

import re
from collections.abc import Sequence
from typing import Protocol

from msgspec import Struct

from glowplug.errors import GlowplugError

PUBLISH_SECONDS = 3.0

RETRY_SECONDS = 10
"""A message that could not be handled is delivered again after this time."""

_PUBSUB_TOPIC = re.compile(r"projects/[^/]+/topics/[^/]+")
_PUBSUB_SUBSCRIPTION = re.compile(r"projects/[^/]+/subscriptions/[^/]+")
_SQS_URL = re.compile(r"https?://[^/]+/\d+/[\w.-]+")


class Message(Struct, frozen=True):
    id: str
    receipt: str
    body: bytes
    attributes: dict[str, str]


class Publisher(Protocol):
    def connect(self) -> object:
        """Loads the SDK and makes the client, so that the first message need not wait for that."""

    def publish(self, body: bytes) -> None: ...


class Subscription(Protocol):
    def receive(self) -> list[Message]:
        """Waits some seconds for messages, and may return none."""

    def settle(self, done: Sequence[Message], again: Sequence[Message]) -> None:
        """Acknowledges the messages in `done`, and has those in `again` delivered once more."""


def publisher(name: str) -> Publisher:
    from glowplug.clouds.aws import sqs
    from glowplug.clouds.google import pubsub

    if _PUBSUB_TOPIC.fullmatch(name):
        return pubsub.Topic(name)
    if _SQS_URL.fullmatch(name):
        return sqs.Queue(name)
    raise _unknown_queue(name, pubsub_form="projects/P/topics/T")


def subscription(name: str) -> Subscription:
    from glowplug.clouds.aws import sqs
    from glowplug.clouds.google import pubsub

    if _PUBSUB_SUBSCRIPTION.fullmatch(name):
        return pubsub.Subscription(name)
    if _SQS_URL.fullmatch(name):
        return sqs.Queue(name)
    raise _unknown_queue(name, pubsub_form="projects/P/subscriptions/S")


def _unknown_queue(name: str, pubsub_form: str) -> GlowplugError:
    return GlowplugError(
        f"the queue {name!r} is neither {pubsub_form} nor https://sqs.REGION.amazonaws.com/ACCOUNT/NAME",
        reason="InvalidEnvironment",
        fix="Give the queue's full name.",
    )
