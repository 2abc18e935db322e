"""An SQS queue."""

import re
import uuid
from collections.abc import Sequence
from typing import Any

from glowplug.clouds.aws import sdk
from glowplug.clouds.queues import PUBLISH_SECONDS, RETRY_SECONDS, Message

_LONG_POLL_SECONDS = 20
_MAX_MESSAGES = 10
_AWS_HOST = re.compile(r"sqs(?:-fips)?\.(?P<region>[a-z]+(?:-[a-z]+)+-\d+)\.")


class Queue:
    def __init__(self, url: str) -> None:
        self._url = url
        self._region: str | None = None
        self._endpoint: str | None = None
        aws_host = _AWS_HOST.search(url)
        if aws_host:
            self._region = aws_host["region"]
        else:
            # Another server speaks SQS here. Its address is the URL without the account and the name.
            self._endpoint = url.rsplit("/", 2)[0]

    def connect(self, read_seconds: float = PUBLISH_SECONDS) -> Any:
        return sdk.client("sqs", self._region, endpoint=self._endpoint, read_seconds=read_seconds)

    def publish(self, body: bytes) -> None:
        request = {"QueueUrl": self._url, "MessageBody": body.decode()}
        if self._url.endswith(".fifo"):
            # Each message is a group of its own, so that none waits until another has been handled.
            unique_id = str(uuid.uuid4())
            request["MessageGroupId"] = unique_id
            request["MessageDeduplicationId"] = unique_id
        with sdk.errors(f"send to {self._url}"):
            self.connect().send_message(**request)

    def receive(self) -> list[Message]:
        with sdk.errors(f"receive from {self._url}"):
            client = self.connect(read_seconds=_LONG_POLL_SECONDS + 5)
            response = client.receive_message(
                QueueUrl=self._url,
                MaxNumberOfMessages=_MAX_MESSAGES,
                WaitTimeSeconds=_LONG_POLL_SECONDS,
            )
        return [_message(received) for received in response.get("Messages", ())]

    def settle(self, done: Sequence[Message], again: Sequence[Message]) -> None:
        with sdk.errors(f"acknowledge messages of {self._url}"):
            client = self.connect()
            if done:
                client.delete_message_batch(QueueUrl=self._url, Entries=_batch_entries(done))
            if again:
                entries = _batch_entries(again, VisibilityTimeout=RETRY_SECONDS)
                client.change_message_visibility_batch(QueueUrl=self._url, Entries=entries)


def _message(received: Any) -> Message:
    return Message(
        id=received["MessageId"],
        receipt=received["ReceiptHandle"],
        body=received["Body"].encode(),
        attributes={},
    )


def _batch_entries(messages: Sequence[Message], **fields: int) -> list[dict[str, object]]:
    return [
        {"Id": str(position), "ReceiptHandle": message.receipt, **fields}
        for position, message in enumerate(messages)
    ]
