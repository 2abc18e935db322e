"""Asks the API server what someone may do."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from glowplug.cluster.client import Cluster
from glowplug.cluster.kinds import Json, Kind
from glowplug.parallel import each
from glowplug.reconcile.reconciler import Permission

_GROUP = "authorization.k8s.io"
_SELF_REVIEW = Kind(_GROUP, "v1", "SelfSubjectAccessReview", "selfsubjectaccessreviews", False)
_REVIEW = Kind(_GROUP, "v1", "SubjectAccessReview", "subjectaccessreviews", False)
_SERVICE_ACCOUNT_PREFIX = "system:serviceaccount:"


class Identity(Struct, frozen=True):
    user: str = ""
    groups: tuple[str, ...] = ()

    @staticmethod
    def of_service_account(namespace: str, name: str) -> "Identity":
        return Identity(f"{_SERVICE_ACCOUNT_PREFIX}{namespace}:{name}")

    @staticmethod
    def of_subject(subject: Json) -> "Identity":
        """From one of a RoleBinding's subjects."""
        if subject["kind"] == "ServiceAccount":
            return Identity.of_service_account(subject.get("namespace", ""), subject["name"])
        if subject["kind"] == "User":
            return Identity(user=subject["name"])
        return Identity(groups=(subject["name"],))

    def all_groups(self) -> list[str]:
        """Includes the groups that the API server adds when it authenticates someone."""
        groups = [*self.groups, "system:authenticated"]
        if self.user.startswith(_SERVICE_ACCOUNT_PREFIX):
            namespace = self.user.removeprefix(_SERVICE_ACCOUNT_PREFIX).partition(":")[0]
            groups += ["system:serviceaccounts", f"system:serviceaccounts:{namespace}"]
        return groups

    def __str__(self) -> str:
        return self.user or f"group {', '.join(self.groups)}"


def missing_permissions(
    cluster: Cluster, permissions: Iterable[Permission], identity: Identity | None = None
) -> list[Permission]:
    """What `identity`, or else the caller, may not do. Each has one verb, and at most one name."""
    questions = _split(permission for permission in permissions if not permission.optional)
    answers = each(lambda question: _is_allowed(cluster, question, identity), questions)
    return [question for question, is_allowed in zip(questions, answers, strict=True) if not is_allowed]


def in_words(permissions: Iterable[Permission]) -> str:
    """Such as "list, watch nodes; create jobs in glowplug"."""
    verbs_by_target: dict[str, list[str]] = defaultdict(list)
    for permission in permissions:
        target = " ".join([permission.resource, *permission.names])
        if permission.namespace:
            target += f" in {permission.namespace}"
        verbs_by_target[target].extend(permission.verbs)

    phrases = []
    for target, verbs in verbs_by_target.items():
        distinct_verbs = ", ".join(dict.fromkeys(verbs))
        phrases.append(f"{distinct_verbs} {target}")
    return "; ".join(phrases)


def _split(permissions: Iterable[Permission]) -> list[Permission]:
    """An access review asks about one verb and one name."""
    single_permissions = []
    for permission in permissions:
        for verb in permission.verbs:
            if not permission.names:
                single_permissions.append(replace(permission, verbs=(verb,)))
            for name in permission.names:
                single_permissions.append(replace(permission, verbs=(verb,), names=(name,)))
    return list(dict.fromkeys(single_permissions))


def _is_allowed(cluster: Cluster, permission: Permission, identity: Identity | None) -> bool:
    spec: Json = {
        "resourceAttributes": {
            "verb": permission.verbs[0],
            "group": permission.kind.group,
            "resource": permission.kind.plural,
            "subresource": permission.subresource,
            "namespace": permission.namespace,
            "name": permission.names[0] if permission.names else "",
        }
    }
    kind = _SELF_REVIEW
    if identity:
        kind = _REVIEW
        spec["user"] = identity.user
        spec["groups"] = identity.all_groups()
    review = cluster.create(kind, {"spec": spec})
    return bool(review["status"]["allowed"])
