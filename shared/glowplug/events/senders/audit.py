"""Kubernetes audit events: the API server's webhook, and the same events as EKS and AKS log them."""

from glowplug.events.decoding import BadEvent
from glowplug.events.formats import Format, Found, Json, Record, array, dig, text
from glowplug.events.triggers import Change

WRITES = ("create", "update", "patch", "delete", "deletecollection")
OWN_AGENT = "glowplug/"

_LONGEST_NAMES = 640  # A group, a resource, a namespace and a name together.


def changed(verb: str, group: str, resource: str, namespace: str, name: str, agent: str) -> Change:
    whole = f"{group}{resource}{namespace}{name}"
    if not resource or len(whole) > _LONGEST_NAMES or not whole.isprintable():
        raise BadEvent("the object's resource or name is invalid")
    if resource == "namespaces" and not group:  # Requests on a Namespace repeat its name as their namespace.
        namespace, name = "", name or namespace
    return Change(verb, group, resource, namespace, name, agent.startswith(OWN_AGENT))


def _event_list(body: Json) -> Found:
    """A busy cluster sends thousands of events a second, so only a faulty one gets a record of its own."""
    for item in array(body, "items"):
        try:
            yield from _event(item) if isinstance(item, dict) else [Record(item, _event)]
        except BadEvent:
            yield Record(item, _event)


def _event(event: Json) -> Found:
    verb, target = event.get("verb"), event.get("objectRef")
    if verb not in WRITES or event.get("stage") != "ResponseComplete" or not isinstance(target, dict):
        return ()
    code = dig(event, "responseStatus", "code")
    if target.get("subresource") or not (isinstance(code, int) and 200 <= code < 300) or _is_dry_run(event):
        return ()
    field, agent = target.get, event.get("userAgent", "")
    group, resource, namespace = field("apiGroup") or "", field("resource"), field("namespace") or ""
    name = field("name") or text(event, "responseObject", "metadata", "name")
    return [changed(verb, str(group), str(resource or ""), str(namespace), str(name), str(agent))]


def _is_dry_run(event: Json) -> bool:
    uri = str(event.get("requestURI"))
    if "?dryRun=" in uri or "&dryRun=" in uri:
        return True
    return event["verb"].startswith("delete") and bool(array(event, "requestObject", "dryRun"))


def _aks(body: Json) -> Found:
    for record in array(body, "records"):
        if text(record, "category") in ("kube-audit", "kube-audit-admin"):
            yield Record(dig(record, "properties", "log"), _event)


def _is_event_list(body: Json) -> bool:
    return body.get("kind") == "EventList" and text(body, "apiVersion").startswith("audit.k8s.io/")


EVENT_LIST = Format("audit batch", _is_event_list, _event_list)
EVENT = Format("audit event", lambda body: "stage" in body and "verb" in body, _event)
AKS = Format("AKS records", lambda body: isinstance(body.get("records"), list), _aks)
