"""The wrappers that queues, topics and gateways put around an event. They may nest in any order."""

from glowplug.events import gateway
from glowplug.events.decoding import BadEvent, from_base64
from glowplug.events.fields import Json, list_at, object_at, text_at
from glowplug.events.formats import Contents, Format, Ignored, Part

# Formats read JSON objects, so the parser puts a bare array into an object under this key.
LIST_KEY = "[]"


def _read_list(body: Json) -> Contents:
    for item in list_at(body, LIST_KEY):
        yield Part(item)


def _is_pubsub_message(body: Json) -> bool:
    message = object_at(body, "message")
    return "data" in message or "attributes" in message or "messageId" in message


def _read_pubsub_message(body: Json) -> Contents:
    message = body["message"]
    yield Part(
        data=from_base64(text_at(message, "data")),
        id=text_at(message, "messageId"),
        attributes=object_at(message, "attributes"),
    )


def _read_pubsub_pull(body: Json) -> Contents:
    for message in list_at(body, "receivedMessages"):
        yield Part(message)


def _read_aws_records(event: Json) -> Contents:
    for record in list_at(event, "Records"):
        yield Part(record)


def _read_sqs_record(record: Json) -> Contents:
    yield Part(text_at(record, "body"), id=text_at(record, "messageId"))


def _read_sqs_messages(response: Json) -> Contents:
    for message in list_at(response, "Messages"):
        yield Part(message, _read_sqs_message)


def _read_sqs_message(message: Json) -> Contents:
    yield Part(text_at(message, "Body"), id=text_at(message, "MessageId"))


def _read_sns_record(record: Json) -> Contents:
    return _read_sns(object_at(record, "Sns"))


def _read_sns(notification: Json) -> Contents:
    if text_at(notification, "Type").endswith("Confirmation"):
        raise BadEvent(
            "confirming means calling a URL from the payload; subscribe a Lambda or a queue instead"
        )
    yield Part(
        data=text_at(notification, "Message"),
        id=text_at(notification, "MessageId"),
    )


def _read_cloudwatch_logs(event: Json) -> Contents:
    yield Part(from_base64(text_at(event, "awslogs", "data")))


def _read_log_batch(batch: Json) -> Contents:
    is_audit_log = text_at(batch, "logStream").startswith("kube-apiserver-audit")
    if batch["messageType"] != "DATA_MESSAGE" or not is_audit_log:
        yield Ignored("it is not from the API server's audit log")
        return
    for line in list_at(batch, "logEvents"):
        yield Part(text_at(line, "message"), id=text_at(line, "id"))


def _read_http_request(event: Json) -> Contents:
    request = gateway.to_request(event)
    yield Part(request.body(), attributes=request.headers)


LIST = Format(
    name="list",
    matches=lambda body: bool(list_at(body, LIST_KEY)),
    read=_read_list,
)
PUBSUB = Format(
    name="Pub/Sub message",
    matches=_is_pubsub_message,
    read=_read_pubsub_message,
)

FORMATS = (
    PUBSUB,
    LIST,
    Format(
        name="Pub/Sub pull",
        matches=lambda body: "receivedMessages" in body,
        read=_read_pubsub_pull,
    ),
    Format(
        name="AWS records",
        matches=lambda event: isinstance(event.get("Records"), list),
        read=_read_aws_records,
    ),
    Format(
        name="SQS record",
        matches=lambda record: record.get("eventSource") == "aws:sqs",
        read=_read_sqs_record,
    ),
    Format(
        name="SQS messages",
        matches=lambda response: "Messages" in response,
        read=_read_sqs_messages,
    ),
    Format(
        name="SNS record",
        matches=lambda record: "Sns" in record,
        read=_read_sns_record,
    ),
    Format(
        name="SNS",
        matches=lambda body: "Type" in body and "Message" in body,
        read=_read_sns,
    ),
    Format(
        name="CloudWatch Logs",
        matches=lambda event: "awslogs" in event,
        read=_read_cloudwatch_logs,
    ),
    Format(
        name="log batch",
        matches=lambda batch: "messageType" in batch and "logEvents" in batch,
        read=_read_log_batch,
    ),
    Format(
        name="HTTP request",
        matches=gateway.is_request,
        read=_read_http_request,
    ),
    Format(
        name="CloudEvent",
        matches=lambda event: "specversion" in event,
        read=lambda event: [Part(event.get("data"))],
    ),
    Format(
        name="EventBridge",
        matches=lambda event: "detail-type" in event,
        read=lambda event: [Part(event.get("detail"))],
    ),
)
