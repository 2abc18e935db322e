"""A Pub/Sub topic and subscription.

These use the library's synchronous clients. Its batching and streaming ones work in background threads,
which a function's platform freezes as soon as the function has answered.
"""

import os
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from glowplug.clouds.google import identity
from glowplug.clouds.queues import PUBLISH_SECONDS, RETRY_SECONDS, Message
from glowplug.errors import GlowplugError, Unavailable

_WAIT_SECONDS = 30.0
_BATCH = 100


class Topic:
    def __init__(self, name: str) -> None:
        self._name = name

    def connect(self) -> Any:
        return _client("Publisher", _emulator())

    def publish(self, body: bytes) -> None:
        message = {"data": body, "attributes": {"content-type": "application/cloudevents+json"}}
        request = {"topic": self._name, "messages": [message]}
        _call(self.connect().publish, request, f"publish to {self._name}")


class Subscription:
    def __init__(self, name: str) -> None:
        self._name = name

    def receive(self) -> list[Message]:
        request = {"subscription": self._name, "max_messages": _BATCH}
        pull = _client("Subscriber", _emulator()).pull
        answer = _call(pull, request, f"pull from {self._name}", long_poll=True)
        return [
            Message(item.message.message_id, item.ack_id, item.message.data, dict(item.message.attributes))
            for item in (answer.received_messages if answer else ())
        ]

    def settle(self, done: Sequence[Message], again: Sequence[Message]) -> None:
        client, doing = _client("Subscriber", _emulator()), f"acknowledge messages of {self._name}"
        if done:
            _call(client.acknowledge, self._about(done), doing)
        if again:
            _call(
                client.modify_ack_deadline,
                self._about(again) | {"ack_deadline_seconds": RETRY_SECONDS},
                doing,
            )

    def _about(self, messages: Sequence[Message]) -> dict[str, Any]:
        return {"subscription": self._name, "ack_ids": [message.receipt for message in messages]}


def _emulator() -> str:
    return os.environ.get("PUBSUB_EMULATOR_HOST", "")


@cache
def _client(role: str, emulator: str) -> Any:
    import grpc
    from google import pubsub_v1

    options = [("grpc.max_receive_message_length", -1)]
    if emulator:
        channel = grpc.insecure_channel(emulator, [*options, ("grpc.enable_http_proxy", 0)])
    else:
        channel = grpc.secure_channel("pubsub.googleapis.com:443", grpc.ssl_channel_credentials(), options)
    client = getattr(pubsub_v1, f"{role}Client")
    return client(transport=client.get_transport_class("grpc")(channel=channel))


def _call(method: Callable[..., Any], request: dict[str, Any], doing: str, long_poll: bool = False) -> Any:
    from google.api_core import exceptions, retry

    metadata = [] if _emulator() else [("authorization", f"Bearer {identity.access_token()}")]
    # A connection that died while the instance was frozen fails once, and works at the next try.
    again = retry.Retry(retry.if_transient_error, initial=0.05, timeout=PUBLISH_SECONDS / 3)
    try:
        timeout = _WAIT_SECONDS if long_poll else PUBLISH_SECONDS
        return method(request=request, retry=again, timeout=timeout, metadata=metadata)
    except (
        exceptions.NotFound,
        exceptions.Forbidden,
        exceptions.Unauthorized,
        exceptions.BadRequest,
    ) as error:
        message = f"could not {doing}: Pub/Sub answered {type(error).__name__}"
        fix = "Check the resource's name and the service account's roles."
        raise GlowplugError(message, reason="GoogleRefused", fix=fix) from None
    except exceptions.GoogleAPIError as error:
        if long_poll and isinstance(error, exceptions.DeadlineExceeded):
            return None
        raise Unavailable(f"could not {doing}: Pub/Sub does not answer") from None
