"""An SQS queue."""

import re
import uuid
from collections.abc import Sequence
from typing import Any

from glowplug.clouds.aws import sdk
from glowplug.clouds.queues import PUBLISH_SECONDS, RETRY_SECONDS, Message

_WAIT_SECONDS = 20


class Queue:
    def __init__(self, url: str) -> None:
        self._url = url
        region = re.search(r"sqs(?:-fips)?\.([a-z]+(?:-[a-z]+)+-\d+)\.", url)
        self._region = region[1] if region else None
        self._endpoint = None if region else url.rsplit("/", 2)[0]  # Not AWS: something that speaks SQS.

    def connect(self, read_seconds: float = PUBLISH_SECONDS) -> Any:
        return sdk.client("sqs", self._region, endpoint=self._endpoint, read_seconds=read_seconds)

    def publish(self, body: bytes) -> None:
        # In a FIFO queue each message is a group of its own: none may wait for a running chain.
        unique = str(uuid.uuid4())
        fifo = (
            {"MessageGroupId": unique, "MessageDeduplicationId": unique}
            if self._url.endswith(".fifo")
            else {}
        )
        with sdk.errors(f"send to {self._url}"):
            self.connect().send_message(QueueUrl=self._url, MessageBody=body.decode(), **fifo)

    def receive(self) -> list[Message]:
        with sdk.errors(f"receive from {self._url}"):
            answer = self.connect(_WAIT_SECONDS + 5).receive_message(
                QueueUrl=self._url, MaxNumberOfMessages=10, WaitTimeSeconds=_WAIT_SECONDS
            )
        found = answer.get("Messages", ())
        return [
            Message(item["MessageId"], item["ReceiptHandle"], item["Body"].encode(), {}) for item in found
        ]

    def settle(self, done: Sequence[Message], again: Sequence[Message]) -> None:
        with sdk.errors(f"acknowledge messages of {self._url}"):
            if done:
                self.connect().delete_message_batch(QueueUrl=self._url, Entries=_entries(done))
            if again:
                entries = _entries(again, VisibilityTimeout=RETRY_SECONDS)
                self.connect().change_message_visibility_batch(QueueUrl=self._url, Entries=entries)


def _entries(messages: Sequence[Message], **more: int) -> list[dict[str, object]]:
    return [{"Id": str(i), "ReceiptHandle": message.receipt, **more} for i, message in enumerate(messages)]
