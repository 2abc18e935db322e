"""The entry point for AWS Lambda. Only HTTP requests are authenticated here, since IAM covers the rest."""

import os
from collections.abc import Callable
from typing import Any

from glowplug.errors import GlowplugError
from glowplug.events import gateway
from glowplug.events.fields import Json, list_at, text_at
from glowplug.events.triggers import Requeue, Trigger
from glowplug.hosts import webhook
from glowplug.hosts.incoming import parse_for, summary
from glowplug.hosts.instance import Instance


def handler(function: str) -> Callable[[object, Any], Json]:
    instance = Instance(os.environ)

    def entry_point(event: object, context: Any) -> Json:
        return invoke(instance, function, event, context)

    return entry_point


def invoke(instance: Instance, function: str, event: object, context: Any) -> Json:
    seconds = _remaining_seconds(context)
    if isinstance(event, dict) and gateway.is_request(event):
        return _handle_request(instance, function, event, seconds)

    records = list_at(event, "Records")
    if any(text_at(record, "eventSource") == "aws:sqs" for record in records):
        return _handle_sqs_batch(instance, function, records, seconds)

    parsed = parse_for(function, event)
    # If this raises, Lambda delivers the event again.
    outcomes = instance.handle(function, parsed.triggers, parsed.event_id, seconds)
    return summary(parsed, outcomes)


def _handle_request(instance: Instance, function: str, event: Json, seconds: float | None) -> Json:
    request = gateway.to_request(event)
    response = webhook.respond(instance, function, request, seconds)
    return {
        "statusCode": response.status,
        "headers": dict(response.headers),
        "body": response.body,
    }


def _handle_sqs_batch(instance: Instance, function: str, records: list[Any], seconds: float | None) -> Json:
    """Handles the whole batch at once. If that fails, only the messages that held triggers come again."""
    events = [parse_for(function, record) for record in records]
    triggers: list[Trigger | Requeue] = []
    worth_retrying = []
    for record, event in zip(records, events, strict=True):
        if event.triggers:
            triggers += event.triggers
            worth_retrying.append({"itemIdentifier": text_at(record, "messageId")})

    try:
        instance.handle(function, triggers, events[0].event_id, seconds)
    except GlowplugError:
        return {"batchItemFailures": worth_retrying}
    return {"batchItemFailures": []}


def _remaining_seconds(context: Any) -> float | None:
    if not hasattr(context, "get_remaining_time_in_millis"):
        return None
    milliseconds: int = context.get_remaining_time_in_millis()
    return milliseconds / 1000
