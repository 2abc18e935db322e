"""Tries all that Glowplug depends on. Each check is an outcome, and a failed one has its fix."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from glowplug.admin import access, install
from glowplug.admin.access import Identity
from glowplug.cluster.errors import Forbidden, NotFound
from glowplug.cluster.kinds import JOB, ROLE_BINDING, Kind
from glowplug.cluster.query import Query
from glowplug.cluster.units import show_duration
from glowplug.deadline import Deadline
from glowplug.errors import GlowplugError, OutOfTime
from glowplug.manager import active_config as standing
from glowplug.manager import records
from glowplug.manager.active_config import ActiveConfig
from glowplug.manager.capabilities import WARM, load
from glowplug.manager.configuration import Configuration
from glowplug.manager.connection import Connection
from glowplug.manager.records import HEARTBEAT
from glowplug.reconcile.context import Context
from glowplug.reconcile.outcome import Outcome, done, failed, from_error
from glowplug.reconcile.ownership import INSTANCE
from glowplug.reconcile.reconciler import Permission

NOT_CHECKED = "NotChecked"

_SECONDS = 90  # For each topic.
_LATE_SECONDS = 11 * 60  # Two ticks of the usual schedule,
_MISSED_SECONDS = 32 * 60  # and one of the slowest that the Terraform modules allow.
_WHO_AM_I = Kind("authentication.k8s.io", "v1", "SelfSubjectReview", "selfsubjectreviews", False)
_TICK_FIX = "Deploy the functions, or run `glowplug serve`. If they are there, read the log of `tick`."

Check = Callable[[Context], Iterable[Outcome]]


def examine(connection: Connection, others: Sequence[Identity]) -> Iterator[tuple[str, list[Outcome]]]:
    """Topic by topic. `others` should have the functions' rights, beside those whom our bindings name."""

    def topic(name: str, check: Check) -> tuple[str, list[Outcome]]:
        return name, _run(connection, name, check)

    yield (connected := topic("connection", _connection))
    if connected[1][0].state == "failed":
        return
    try:
        with connection.open(Deadline(_SECONDS)) as ctx:
            orders = standing.read(ctx)
    except GlowplugError as error:
        yield "configuration", [from_error(standing.SUBJECT, error)]
        return
    yield "configuration", list(_configuration(orders))
    if not (configuration := orders.configuration):
        return
    permissions = install.permissions(configuration, connection.namespace)
    yield topic("rights", partial(_rights, permissions, others))
    for name, settings in configuration.settings.items():
        yield topic(name, partial(_capability, connection, orders, name, settings))
    if _runs_pods_without_warm(configuration, permissions, connection.namespace):
        yield topic("pods", partial(_capability, connection, orders, WARM, load(WARM).settings()))
    yield topic("functions", _ticks)


def _run(connection: Connection, name: str, check: Check) -> list[Outcome]:
    found: list[Outcome] = []
    try:
        with connection.open(Deadline(_SECONDS)) as ctx:
            for outcome in check(ctx):
                found.append(outcome)  # What came before an error is kept.
    except GlowplugError as error:
        found.append(from_error(name, error))
    except OutOfTime:
        found.append(failed(name, "OutOfTime", f"there was no answer in {_SECONDS}s"))
    fallback = "Check that it can be reached from here, and from the functions."
    return [replace(o, fix=o.fix or fallback) if o.state == "failed" else o for o in found]


def _connection(ctx: Context) -> Iterator[Outcome]:
    who = ""
    with suppress(NotFound):  # It came with Kubernetes 1.28.
        who = f" as {ctx.cluster.create(_WHO_AM_I, {})['status']['userInfo']['username']}"
    yield done(ctx.cluster.transport.endpoint.server, "Connected", f"connected{who}")


def _configuration(orders: ActiveConfig) -> Iterator[Outcome]:
    if orders.fault:
        yield orders.fault
    if orders.configuration:
        on = f"turns on {', '.join(orders.configuration.settings) or 'nothing'}"
        yield done("the last valid one" if orders.fault else "config.yaml", "Valid", on)
    if orders.pause:
        yield done("pause", "Paused", "no pull or build starts", fix="`glowplug resume` ends it.")


def _rights(
    permissions: dict[str, list[Permission]], others: Sequence[Identity], ctx: Context
) -> Iterator[Outcome]:
    yield from _rights_of(ctx, permissions, None)
    for identity in others:
        try:
            yield from _rights_of(ctx, permissions, identity)
        except Forbidden as error:
            fix = "Run this as someone who may create subjectaccessreviews."
            yield failed(str(identity), error.reason, str(error), fix=fix)
    try:
        for identity in _bound(ctx):
            yield from () if identity in others else _rights_of(ctx, permissions, identity)
    except Forbidden:
        message = "to try their rights, run this as someone who may list rolebindings and review access"
        yield done("the functions", NOT_CHECKED, message)


def _bound(ctx: Context) -> list[Identity]:
    bindings = ctx.cluster.items(Query(ROLE_BINDING, ctx.namespace, labels=f"{INSTANCE}={ctx.namespace}"))
    subjects = [subject for binding in bindings for subject in binding.get("subjects") or ()]
    usual = {"kind": "ServiceAccount", "namespace": ctx.namespace, "name": install.ACCOUNT}
    return list(dict.fromkeys(map(Identity.of, subjects or [usual])))


def _rights_of(
    ctx: Context, permissions: dict[str, list[Permission]], identity: Identity | None
) -> Iterator[Outcome]:
    who = str(identity or "you")
    lacks = {name: access.lacking(ctx.cluster, needed, identity) for name, needed in permissions.items()}
    for name, missing in lacks.items():
        if missing:
            message = f"for {name}, may not {access.in_words(missing)}"
            yield failed(who, "MissingRights", message, fix=_grant(ctx.namespace, identity))
    if not any(lacks.values()):
        yield done(who, "Allowed", "every right that this configuration needs")


def _grant(namespace: str, identity: Identity | None) -> str:
    flags = f"-n {namespace}"
    if identity is None:
        flags += " [--user YOU]"
    elif not identity.user:
        flags += f" --group {identity.groups[0]}"
    elif identity.user != f"system:serviceaccount:{namespace}:{install.ACCOUNT}":
        flags += f" --user {identity.user}"
    return f"With the flags that you installed with: glowplug init config.yaml {flags} | kubectl apply -f -"


def _capability(
    connection: Connection, orders: ActiveConfig, name: str, settings: object, ctx: Context
) -> Iterable[Outcome]:
    return load(name).checks(orders.brief(connection, ctx), settings)


def _runs_pods_without_warm(
    config: Configuration, permissions: dict[str, list[Permission]], namespace: str
) -> bool:
    """Such pods need the helper image and admission too, which `warm`'s checks try."""
    every = (permission for needed in permissions.values() for permission in needed)
    return WARM not in config.settings and any((r.kind, r.namespace) == (JOB, namespace) for r in every)


def _ticks(ctx: Context) -> list[Outcome]:
    at = records.read(ctx, HEARTBEAT).value.ran.get("tick", 0.0)
    age = ctx.clock() - at
    message = f"it last ran {show_duration(age)} ago" if at else "it has never run"
    if age > _MISSED_SECONDS:
        return [failed("tick", "NoTicks", message, fix=_TICK_FIX)]
    doubt = "Unless the schedule is that slow, read the log of `tick`." if age > _LATE_SECONDS else ""
    return [done("tick", "Ran", message, fix=doubt)]
