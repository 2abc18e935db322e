"""What to ask of each audit stream, derived from the capabilities' interests.

A filter may let through more than the interests cover, since every event is checked again, but never less.
"""

from collections.abc import Iterable, Mapping
from itertools import chain

from glowplug.cluster.kinds import Json
from glowplug.errors import GlowplugError
from glowplug.events.senders.audit import OWN_AGENT
from glowplug.manager.interests import all_interests
from glowplug.reconcile.reconciler import Interest

CLOUDWATCH_LIMIT = 1024


def audit_policy(namespace: str) -> Json:
    """For an API server's --audit-policy-file. The level Metadata keeps Secrets' values out of the stream."""
    rules = [_rule(interest, namespace) for interest in all_interests()]
    return {
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "omitStages": ["RequestReceived"],
        "rules": [rule for i, rule in enumerate(rules) if rule not in rules[:i]],
    }


def gke_filter(namespace: str) -> str:
    """For a Cloud Logging sink. It names no cluster: add `resource.labels.cluster_name` and `location`."""
    writes = _joined("\n  OR ", (_gke_clause(interest, namespace) for interest in all_interests()))
    return (
        'resource.type="k8s_cluster"\n'
        f'AND NOT protoPayload.requestMetadata.callerSuppliedUserAgent=~"^{OWN_AGENT}"\n'
        f"AND (\n  {writes}\n)"
    )


def cloudwatch_pattern(namespace: str) -> str:
    """For a subscription filter on an EKS cluster's log group.

    It names every resource, and narrows one after another by namespace and name for as long as that fits.
    """
    clauses = {i.kind.plural: f'$.objectRef.resource="{i.kind.plural}"' for i in all_interests()}
    for resource, clause in clauses.items():
        terms = [_terms(i, namespace) for i in all_interests() if i.kind.plural == resource]
        narrowed = f"({clause} && ({_joined(' || ', chain.from_iterable(terms))}))"
        if all(terms) and len(_pattern(clauses | {resource: narrowed})) <= CLOUDWATCH_LIMIT:
            clauses[resource] = narrowed
    if len(pattern := _pattern(clauses)) > CLOUDWATCH_LIMIT:
        raise GlowplugError(f"the CloudWatch pattern is longer than {CLOUDWATCH_LIMIT} characters")
    return pattern


def _rule(interest: Interest, namespace: str) -> Json:
    resources = [{"group": interest.kind.group, "resources": [interest.kind.plural]}]
    scope = {"namespaces": [namespace]} if interest.own_namespace else {}
    return {"level": "Metadata", "verbs": list(interest.verbs), "resources": resources, **scope}


def _gke_clause(interest: Interest, namespace: str) -> str:
    kind = interest.kind
    scope = f"namespaces/{namespace}/" if interest.own_namespace else ""
    group = kind.group.replace(".", "[.]") or "core"
    parts = [
        f'protoPayload.methodName=~"[.]{kind.plural}[.]({"|".join(interest.verbs)})$"',
        f'protoPayload.resourceName=~"^{group}/[^/]+/{scope}"',
    ]
    if interest.name_contains:
        named = f'protoPayload.resourceName:"{interest.name_contains}"'
        parts.append(f'({named} OR protoPayload.methodName:"deletecollection")')
    return f"({' AND '.join(parts)})"


def _terms(interest: Interest, namespace: str) -> list[str]:
    """One of these holds for each write that the interest covers. None: it cannot be narrowed."""
    if interest.own_namespace:
        return [f'$.objectRef.namespace="{namespace}"']
    if interest.name_contains:
        return [f'$.objectRef.name="*{interest.name_contains}*"', '$.verb="deletecollection"']
    return []


def _pattern(clauses: Mapping[str, str]) -> str:
    parts = (
        '$.stage="ResponseComplete"',
        "$.objectRef.subresource NOT EXISTS",
        f'$.userAgent!="{OWN_AGENT}*"',
        '($.verb="create" || $.verb="update" || $.verb="patch" || $.verb="delete*")',
        f"({' || '.join(clauses.values())})",
    )
    return f"{{{' && '.join(parts)}}}"


def _joined(separator: str, parts: Iterable[str]) -> str:
    return separator.join(dict.fromkeys(parts))
