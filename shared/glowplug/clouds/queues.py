"""Pub/Sub and SQS behind one small interface. Each call is bounded and leaves nothing running."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from glowplug.errors import GlowplugError

PUBLISH_SECONDS = 3.0
RETRY_SECONDS = 10  # After how long a message that could not be handled comes back.

_SQS_URL = re.compile(r"https?://[^/]+/\d+/[\w.-]+")


@dataclass(frozen=True)
class Message:
    id: str
    receipt: str
    body: bytes
    attributes: dict[str, str]


class Publisher(Protocol):
    def connect(self) -> object:
        """Loads the SDK and makes the client ahead of the first message."""

    def publish(self, body: bytes) -> None: ...


class Subscription(Protocol):
    def receive(self) -> list[Message]:
        """Waits some seconds for messages, and may return none."""

    def settle(self, done: Sequence[Message], again: Sequence[Message]) -> None: ...


def publisher(name: str) -> Publisher:
    from glowplug.clouds.aws import sqs
    from glowplug.clouds.google import pubsub

    if re.fullmatch(r"projects/[^/]+/topics/[^/]+", name):
        return pubsub.Topic(name)
    return sqs.Queue(_sqs_url(name, "projects/P/topics/T"))


def subscription(name: str) -> Subscription:
    from glowplug.clouds.aws import sqs
    from glowplug.clouds.google import pubsub

    if re.fullmatch(r"projects/[^/]+/subscriptions/[^/]+", name):
        return pubsub.Subscription(name)
    return sqs.Queue(_sqs_url(name, "projects/P/subscriptions/S"))


def _sqs_url(name: str, alternative: str) -> str:
    if not _SQS_URL.fullmatch(name):
        message = (
            f"the queue {name!r} is neither {alternative} nor https://sqs.REGION.amazonaws.com/ACCOUNT/NAME"
        )
        raise GlowplugError(message, reason="InvalidEnvironment", fix="Give the queue's full name.")
    return name
