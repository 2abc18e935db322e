"""Kubernetes audit events: the API server's webhook, and the same events as EKS and AKS log them."""

from glowplug.events.decoding import BadEvent
from glowplug.events.fields import Json, list_at, text_at, value_at
from glowplug.events.formats import Contents, Format, Ignored, Part
from glowplug.events.sender import Sender
from glowplug.events.triggers import Change

WRITE_VERBS = ("create", "update", "patch", "delete", "deletecollection")
OWN_AGENT = "glowplug/"

_MAX_NAMES_LENGTH = 640  # For a group, a resource, a namespace and a name together.


def changed(verb: str, group: str, resource: str, namespace: str, name: str, user_agent: str) -> Change:
    """Returns the Change for a write. Raises BadEvent for an invalid name."""
    names = group + resource + namespace + name
    if not resource or len(names) > _MAX_NAMES_LENGTH or not names.isprintable():
        raise BadEvent("the object's resource or name is invalid")
    if resource == "namespaces" and not group:
        # A request for a Namespace repeats its name as the namespace.
        name = name or namespace
        namespace = ""
    own = user_agent.startswith(OWN_AGENT)
    return Change(verb, group, resource, namespace, name, own)


def _is_event_list(body: Json) -> bool:
    if body.get("kind") != "EventList":
        return False
    return text_at(body, "apiVersion").startswith("audit.k8s.io/")


def _read_event_list(body: Json) -> Contents:
    """A busy cluster sends thousands of events a second, so they are read here directly, which is faster.

    Only a malformed event becomes a Part, so that the parser reports its error and goes on.
    """
    for item in list_at(body, "items"):
        if not isinstance(item, dict):
            yield Part(item, _read_event)
            continue
        try:
            yield from _read_event(item)
        except BadEvent:
            yield Part(item, _read_event)


def _is_event(body: Json) -> bool:
    return "stage" in body and "verb" in body


def _read_event(event: Json) -> Contents:
    if not _is_completed_write(event):
        return [Ignored("it is not a completed write")]
    target = event.get("objectRef")
    if not isinstance(target, dict) or target.get("subresource"):
        return [Ignored("it is about a subresource, or about no object")]
    # An object that was created with generateName has its name only in the response.
    name = target.get("name") or text_at(event, "responseObject", "metadata", "name")
    change = changed(
        verb=event["verb"],
        group=str(target.get("apiGroup") or ""),
        resource=str(target.get("resource") or ""),
        namespace=str(target.get("namespace") or ""),
        name=str(name),
        user_agent=str(event.get("userAgent", "")),
    )
    return [change]


def _is_completed_write(event: Json) -> bool:
    if event.get("verb") not in WRITE_VERBS or event.get("stage") != "ResponseComplete":
        return False
    code = value_at(event, "responseStatus", "code")
    succeeded = isinstance(code, int) and 200 <= code < 300
    return succeeded and not _is_dry_run(event)


def _is_dry_run(event: Json) -> bool:
    uri = str(event.get("requestURI"))
    if "?dryRun=" in uri or "&dryRun=" in uri:
        return True
    # A delete may have its options in the body instead.
    is_delete = event["verb"].startswith("delete")
    return is_delete and bool(list_at(event, "requestObject", "dryRun"))


def _is_aks(body: Json) -> bool:
    return isinstance(body.get("records"), list)


def _read_aks(body: Json) -> Contents:
    for record in body["records"]:
        if text_at(record, "category") in ("kube-audit", "kube-audit-admin"):
            yield Part(value_at(record, "properties", "log"), _read_event)
        else:
            yield Ignored("the category is not an audit log")


SENDER = Sender(
    formats=[
        Format("audit batch", _is_event_list, _read_event_list),
        Format("audit event", _is_event, _read_event),
        Format("AKS records", _is_aks, _read_aks),
    ]
)
