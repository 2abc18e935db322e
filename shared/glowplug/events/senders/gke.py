"""GKE's audit log, as a log sink publishes it: one LogEntry in each message."""

from msgspec import Struct

from glowplug.events.fields import Json, list_at, object_at, text_at, value_at
from glowplug.events.formats import Contents, Format, Ignored
from glowplug.events.sender import Sender
from glowplug.events.senders.audit import WRITE_VERBS, changed

_NAMESPACE_SUBRESOURCES = ("status", "finalize")


class _ResourceName(Struct, frozen=True):
    group: str
    namespace: str
    resource: str = ""
    name: str = ""
    subresource: str = ""

    @staticmethod
    def parse(path: str) -> "_ResourceName":
        """Reads GROUP/VERSION[/namespaces/NAMESPACE]/RESOURCE[/NAME[/SUBRESOURCE]]."""
        segments = path.split("/", maxsplit=7)
        group = "" if segments[0] == "core" else segments[0]
        segments = segments[2:]

        namespace = ""
        starts_with_namespace = len(segments) > 2 and segments[0] == "namespaces"
        if starts_with_namespace and segments[2] not in _NAMESPACE_SUBRESOURCES:
            namespace = segments[1]
            segments = segments[2:]
        return _ResourceName(group, namespace, *segments[:3])


def _matches(entry: Json) -> bool:
    return "protoPayload" in entry or "logName" in entry


def _read(entry: Json) -> Contents:
    payload = object_at(entry, "protoPayload")
    # A method's name ends in the resource and the verb, as in io.k8s.core.v1.nodes.create.
    method, _, verb = text_at(payload, "methodName").rpartition(".")
    if text_at(entry, "resource", "type") != "k8s_cluster" or verb not in WRITE_VERBS:
        return [Ignored("it is not a write to a cluster")]

    failed = value_at(payload, "status", "code")
    is_dry_run = list_at(payload, "request", "dryRun")
    if failed or is_dry_run:
        return [Ignored("the write failed, or was a dry run")]

    target = _ResourceName.parse(text_at(payload, "resourceName"))
    if target.subresource or not method.endswith(f".{target.resource}"):
        return [Ignored("it is about a subresource")]
    change = changed(
        verb=verb,
        group=target.group,
        resource=target.resource,
        namespace=target.namespace,
        name=target.name or text_at(payload, "response", "metadata", "name"),
        user_agent=text_at(payload, "requestMetadata", "callerSuppliedUserAgent"),
    )
    return [change]


SENDER = Sender(formats=[Format("GKE log entry", _matches, _read)])
