"""Asks the API server what someone may do."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from glowplug.cluster.client import Cluster
from glowplug.cluster.kinds import Json, Kind
from glowplug.parallel import each
from glowplug.reconcile.reconciler import Right

_OWN_REVIEW = Kind("authorization.k8s.io", "v1", "SelfSubjectAccessReview", "selfsubjectaccessreviews", False)
_REVIEW = Kind("authorization.k8s.io", "v1", "SubjectAccessReview", "subjectaccessreviews", False)


@dataclass(frozen=True)
class Identity:
    user: str = ""
    groups: tuple[str, ...] = ()

    @staticmethod
    def of(subject: Json) -> "Identity":
        """From a binding's subject."""
        if subject["kind"] == "ServiceAccount":
            return Identity(f"system:serviceaccount:{subject.get('namespace', '')}:{subject['name']}")
        return Identity(subject["name"]) if subject["kind"] == "User" else Identity("", (subject["name"],))

    @property
    def spec(self) -> Json:
        groups = [*self.groups, "system:authenticated"]
        if self.user.startswith("system:serviceaccount:"):
            groups += ["system:serviceaccounts", f"system:serviceaccounts:{self.user.split(':')[2]}"]
        return {"user": self.user, "groups": groups}

    def __str__(self) -> str:
        return self.user or f"group {', '.join(self.groups)}"


def lacking(cluster: Cluster, rights: Iterable[Right], identity: Identity | None = None) -> list[Right]:
    """What `identity`, or else the caller, may not do: one verb and at most one name to a right."""
    singles = dict.fromkeys(
        replace(right, verbs=(verb,), names=(name,) if name else ())
        for right in rights
        for verb in right.verbs
        for name in right.names or [""]
    )
    answers = each(lambda right: _is_allowed(cluster, right, identity), singles)
    return [right for right, is_allowed in zip(singles, answers, strict=True) if not is_allowed]


def in_words(rights: Iterable[Right]) -> str:
    """Such as "list, watch nodes; create jobs in glowplug"."""
    verbs: dict[str, list[str]] = {}
    for right in rights:
        what = " ".join([right.resource, *right.names, *(["in", right.namespace] if right.namespace else [])])
        verbs.setdefault(what, []).extend(right.verbs)
    return "; ".join(f"{', '.join(dict.fromkeys(denied))} {what}" for what, denied in verbs.items())


def _is_allowed(cluster: Cluster, right: Right, identity: Identity | None) -> bool:
    attributes = {
        "verb": right.verbs[0],
        "group": right.kind.group,
        "resource": right.kind.plural,
        "subresource": right.subresource,
        "namespace": right.namespace,
        "name": "".join(right.names),
    }
    spec = {"resourceAttributes": attributes, **(identity.spec if identity else {})}
    return bool(cluster.create(_REVIEW if identity else _OWN_REVIEW, {"spec": spec})["status"]["allowed"])
