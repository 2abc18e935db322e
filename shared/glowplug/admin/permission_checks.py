"""The part of `doctor` that checks whether the caller and the functions have the permissions they need."""

from collections.abc import Iterator, Sequence

from glowplug.admin import access, install
from glowplug.admin.access import Identity
from glowplug.cluster.errors import Forbidden
from glowplug.cluster.kinds import ROLE_BINDING
from glowplug.cluster.query import Query
from glowplug.reconcile.context import Context
from glowplug.reconcile.outcome import Outcome, done, failed
from glowplug.reconcile.ownership import INSTANCE
from glowplug.reconcile.reconciler import Permission

NOT_CHECKED = "NotChecked"


def check(
    permissions: dict[str, list[Permission]], identities: Sequence[Identity], ctx: Context
) -> Iterator[Outcome]:
    """Checks the caller, then `identities`, and then whoever our RoleBindings name."""
    yield from _check_identity(ctx, permissions, None)

    for identity in identities:
        try:
            yield from _check_identity(ctx, permissions, identity)
        except Forbidden as error:
            fix = "Run this as someone who may create subjectaccessreviews."
            yield failed(str(identity), error.reason, str(error), fix=fix)

    try:
        for identity in _bound_identities(ctx):
            if identity not in identities:
                yield from _check_identity(ctx, permissions, identity)
    except Forbidden:
        message = "to try their permissions, run this as someone who may list rolebindings and review access"
        yield done("the functions", NOT_CHECKED, message)


def _bound_identities(ctx: Context) -> list[Identity]:
    query = Query(ROLE_BINDING, ctx.namespace, labels=f"{INSTANCE}={ctx.namespace}")
    identities = []
    for binding in ctx.cluster.items(query):
        for subject in binding.get("subjects") or ():
            identities.append(Identity.of_subject(subject))
    if not identities:
        return [Identity.of_service_account(ctx.namespace, install.ACCOUNT)]
    return list(dict.fromkeys(identities))


def _check_identity(
    ctx: Context, permissions: dict[str, list[Permission]], identity: Identity | None
) -> list[Outcome]:
    """Without an identity, this checks the caller."""
    subject = str(identity or "you")
    failures = []
    for capability, needed in permissions.items():
        if missing := access.missing_permissions(ctx.cluster, needed, identity):
            message = f"for {capability}, may not {access.in_words(missing)}"
            fix = _how_to_grant(ctx.namespace, identity)
            failures.append(failed(subject, "MissingRights", message, fix=fix))
    return failures or [done(subject, "Allowed", "every permission that this configuration needs")]


def _how_to_grant(namespace: str, identity: Identity | None) -> str:
    flags = f"-n {namespace}"
    if identity is None:
        flags += " [--user YOU]"
    elif not identity.user:
        flags += f" --group {identity.groups[0]}"
    elif identity.user != Identity.of_service_account(namespace, install.ACCOUNT).user:
        flags += f" --user {identity.user}"
    return f"With the flags that you installed with: glowplug init config.yaml {flags} | kubectl apply -f -"
