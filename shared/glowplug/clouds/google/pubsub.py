"""A Pub/Sub topic and subscription.

These use the library's synchronous clients. Its batching and streaming clients work in background threads,
which the platform freezes as soon as a function has answered.
"""

import os
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

from glowplug.clouds.google import identity
from glowplug.clouds.queues import PUBLISH_SECONDS, RETRY_SECONDS, Message
from glowplug.errors import GlowplugError, Unavailable

_LONG_POLL_SECONDS = 30.0
_MAX_MESSAGES = 100


class Topic:
    def __init__(self, name: str) -> None:
        self._name = name

    def connect(self) -> Any:
        return _client("PublisherClient", _emulator_host())

    def publish(self, body: bytes) -> None:
        message = {
            "data": body,
            "attributes": {"content-type": "application/cloudevents+json"},
        }
        request = {"topic": self._name, "messages": [message]}
        _call(self.connect().publish, request, f"publish to {self._name}")


class Subscription:
    def __init__(self, name: str) -> None:
        self._name = name

    def receive(self) -> list[Message]:
        request = {"subscription": self._name, "max_messages": _MAX_MESSAGES}
        response = _call(self._connect().pull, request, f"pull from {self._name}", long_poll=True)
        if not response:
            return []
        return [_message(received) for received in response.received_messages]

    def settle(self, done: Sequence[Message], again: Sequence[Message]) -> None:
        client = self._connect()
        doing = f"acknowledge messages of {self._name}"
        if done:
            _call(client.acknowledge, self._request_for(done), doing)
        if again:
            request = self._request_for(again)
            request["ack_deadline_seconds"] = RETRY_SECONDS
            _call(client.modify_ack_deadline, request, doing)

    def _connect(self) -> Any:
        return _client("SubscriberClient", _emulator_host())

    def _request_for(self, messages: Sequence[Message]) -> dict[str, Any]:
        return {
            "subscription": self._name,
            "ack_ids": [message.receipt for message in messages],
        }


def _message(received: Any) -> Message:
    return Message(
        id=received.message.message_id,
        receipt=received.ack_id,
        body=received.message.data,
        attributes=dict(received.message.attributes),
    )


def _emulator_host() -> str:
    return os.environ.get("PUBSUB_EMULATOR_HOST", "")


@cache
def _client(class_name: str, emulator_host: str) -> Any:
    """The client has no credentials of its own. `_call` adds our token to each request."""
    import grpc
    from google import pubsub_v1

    options = [("grpc.max_receive_message_length", -1)]
    if emulator_host:
        options.append(("grpc.enable_http_proxy", 0))
        channel = grpc.insecure_channel(emulator_host, options)
    else:
        channel = grpc.secure_channel("pubsub.googleapis.com:443", grpc.ssl_channel_credentials(), options)

    client_class = getattr(pubsub_v1, class_name)
    transport_class = client_class.get_transport_class("grpc")
    return client_class(transport=transport_class(channel=channel))


def _call(method: Callable[..., Any], request: dict[str, Any], doing: str, long_poll: bool = False) -> Any:
    """A long poll that ends without a message returns None. `doing` completes "could not …"."""
    from google.api_core import exceptions
    from google.api_core.retry import Retry, if_transient_error

    metadata = []
    if not _emulator_host():
        metadata.append(("authorization", f"Bearer {identity.access_token()}"))
    timeout = _LONG_POLL_SECONDS if long_poll else PUBLISH_SECONDS
    # A connection that died while the instance was frozen fails once, and works at the next try.
    retry = Retry(if_transient_error, initial=0.05, timeout=PUBLISH_SECONDS / 3)

    try:
        return method(request=request, retry=retry, timeout=timeout, metadata=metadata)
    except (
        exceptions.NotFound,
        exceptions.Forbidden,
        exceptions.Unauthorized,
        exceptions.BadRequest,
    ) as error:
        raise GlowplugError(
            f"could not {doing}: Pub/Sub answered {type(error).__name__}",
            reason="GoogleRefused",
            fix="Check the resource's name and the service account's roles.",
        ) from None
    except exceptions.GoogleAPIError as error:
        if long_poll and isinstance(error, exceptions.DeadlineExceeded):
            return None
        raise Unavailable(f"could not {doing}: Pub/Sub does not answer") from None
