"""Asks the API server what someone may do."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from glowplug.cluster.client import Cluster
from glowplug.cluster.kinds import Json, Kind
from glowplug.parallel import each
from glowplug.reconcile.reconciler import Permission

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


def lacking(
    cluster: Cluster, permissions: Iterable[Permission], identity: Identity | None = None
) -> list[Permission]:
    """What `identity`, or else the caller, may not do: one verb and at most one name to a right."""
    singles = dict.fromkeys(
        replace(permission, verbs=(verb,), names=(name,) if name else ())
        for permission in permissions
        for verb in permission.verbs
        for name in permission.names or [""]
    )
    answers = each(lambda permission: _is_allowed(cluster, permission, identity), singles)
    return [permission for permission, is_allowed in zip(singles, answers, strict=True) if not is_allowed]


def in_words(permissions: Iterable[Permission]) -> str:
    """Such as "list, watch nodes; create jobs in glowplug"."""
    verbs: dict[str, list[str]] = {}
    for permission in permissions:
        what = " ".join(
            [
                permission.resource,
                *permission.names,
                *(["in", permission.namespace] if permission.namespace else []),
            ]
        )
        verbs.setdefault(what, []).extend(permission.verbs)
    return "; ".join(f"{', '.join(dict.fromkeys(denied))} {what}" for what, denied in verbs.items())


def _is_allowed(cluster: Cluster, permission: Permission, identity: Identity | None) -> bool:
    attributes = {
        "verb": permission.verbs[0],
        "group": permission.kind.group,
        "resource": permission.kind.plural,
        "subresource": permission.subresource,
        "namespace": permission.namespace,
        "name": "".join(permission.names),
    }
    spec = {"resourceAttributes": attributes, **(identity.spec if identity else {})}
    return bool(cluster.create(_REVIEW if identity else _OWN_REVIEW, {"spec": spec})["status"]["allowed"])
