"""The entry point for AWS Lambda. IAM has vouched for every event but an HTTP request."""

import os
from collections.abc import Callable
from typing import Any

from glowplug.errors import GlowplugError
from glowplug.events import gateway
from glowplug.events.formats import Json, array, text
from glowplug.hosts import webhook
from glowplug.hosts.instance import Instance, causes, read_for


def handler(function: str) -> Callable[[object, Any], Json]:
    instance = Instance(os.environ)
    return lambda event, context: invoke(instance, function, event, context)


def invoke(instance: Instance, function: str, event: object, context: Any) -> Json:
    seconds = _seconds(context)
    if isinstance(event, dict) and gateway.is_request(event):
        response = webhook.respond(instance, function, gateway.request(event), seconds)
        return {"statusCode": response.status, "headers": dict(response.headers), "body": response.body}
    records = array(event, "Records")
    if any(text(record, "eventSource") == "aws:sqs" for record in records):
        return _sqs_batch(instance, function, records, seconds)
    reading = read_for(function, event)
    outcomes = instance.handle(
        function, reading.triggers, reading.event_id, seconds
    )  # Lambda retries a raise.
    return {"hints": len(reading.triggers), "outcomes": outcomes, "dropped": causes(reading)}


def _sqs_batch(instance: Instance, function: str, records: list[Any], seconds: float | None) -> Json:
    """One pass for the whole batch. If it fails, only the messages that asked for something come again."""
    readings = [(text(record, "messageId"), read_for(function, record)) for record in records]
    asking = [(message_id, reading) for message_id, reading in readings if reading.triggers]
    triggers = [trigger for _, reading in asking for trigger in reading.triggers]
    try:
        instance.handle(function, triggers, readings[0][1].event_id, seconds)
    except GlowplugError:
        return {"batchItemFailures": [{"itemIdentifier": message_id} for message_id, _ in asking]}
    return {"batchItemFailures": []}


def _seconds(context: Any) -> float | None:
    remaining = getattr(context, "get_remaining_time_in_millis", None)
    return remaining() / 1000 if remaining else None
