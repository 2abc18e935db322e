"""Removes all that Glowplug left in a cluster, in an order that lets an interrupted run be repeated.

First the functions are stopped, so that they put nothing back. Then each capability tears down what its
records name. The records, what `init` printed and the configuration go only after that has succeeded.
"""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

from glowplug.admin import access
from glowplug.admin.install import ACCOUNT
from glowplug.admin.namespace import why_kept
from glowplug.capabilities.warm.gate import taint as marks
from glowplug.capabilities.warm.nodes.node import Node
from glowplug.capabilities.warm.settings import WarmSettings
from glowplug.cluster import kinds
from glowplug.cluster.kinds import CONFIG_MAP, EVENT, NAMESPACE, NODE, SERVICE_ACCOUNT, Kind, ObjectRef
from glowplug.cluster.query import Query
from glowplug.config.document import ConfigError
from glowplug.deadline import Deadline
from glowplug.errors import GlowplugError
from glowplug.events.triggers import Tick
from glowplug.manager import records
from glowplug.manager.capabilities import CAPABILITIES, WARM, load
from glowplug.manager.configuration import CONFIG_KEY, CONFIG_NAME, Configuration, parse
from glowplug.manager.connection import Connection
from glowplug.manager.records import CONTROL, name_of
from glowplug.parallel import each
from glowplug.reconcile.context import Cache, Context, Mode
from glowplug.reconcile.outcome import Outcome, done, from_error, soonest
from glowplug.reconcile.ownership import CAPABILITY, INSTANCE, MANAGED_BY
from glowplug.reconcile.plan import Plan, apply
from glowplug.reconcile.reconciler import Permission

# The kinds that carry the label INSTANCE.
KINDS = (
    kinds.DEPLOYMENT,
    Kind("", "v1", "Service", "services"),
    kinds.CRON_JOB,
    kinds.CLUSTER_ROLE_BINDING,
    kinds.ROLE_BINDING,
    kinds.CLUSTER_ROLE,
    kinds.ROLE,
    SERVICE_ACCOUNT,
    CONFIG_MAP,
    EVENT,
)
SET_ASIDE = "uninstalling.yaml"  # The key that has the configuration meanwhile.

_MOST_RETRIES = 8
_FIX = "Run this as someone who may apply what `glowplug init` prints."

Tell = Callable[[Sequence[Outcome]], None]


@dataclass(frozen=True)
class Inventory:
    plans: dict[str, Plan]  # The first pass of each teardown.
    objects: list[ObjectRef]  # What goes after that.
    namespace: ObjectRef | None
    why_kept: str  # Of the namespace; empty if it goes.
    taint: str  # The gate's, if there is one.

    @property
    def is_empty(self) -> bool:
        return not (self.objects or self.namespace or any(plan.steps for plan in self.plans.values()))


class Uninstaller:
    """With `purge`, the VM images that Glowplug built are deleted from their cloud too."""

    def __init__(self, connection: Connection, purge: bool) -> None:
        self._ports, self._purge, self._namespace = connection, purge, connection.namespace

    def survey(self, deadline: Deadline) -> Inventory:
        """Changes nothing. Raises if the caller could not finish what `remove` starts."""
        with self._ports.open(deadline) as ctx:
            permissions = [Permission(kind, ("list", "delete")) for kind in KINDS]
            if missing := access.lacking(ctx.cluster, permissions):
                raise GlowplugError(f"you may not {access.in_words(missing)}", reason="Forbidden", fix=_FIX)
            taint = _gate_taint(_configuration(ctx))
            plans = {name: _planned(name, plan, self._brief(ctx)) for name, plan in _teardowns(taint).items()}
            return Inventory(plans, _objects(ctx), *self._own_namespace(ctx), taint)

    def remove(self, found: Inventory, deadline: Deadline, tell: Tell) -> list[Outcome]:
        """Returns what stands in the way, if anything does."""
        teardowns = _teardowns(found.taint)

        def tear_down(name: str) -> list[Outcome]:
            with self._ports.open(deadline) as own:
                return _until_empty(name, teardowns[name], self._brief(own), tell)

        with self._ports.open(deadline) as ctx:
            _stop_functions(ctx, found.objects)
            tell([done("functions", "Stopped", "they have no rights and no configuration any more")])
            results = each(tear_down, teardowns, on_interrupt=deadline.expire)
            if undone := [outcome for outcomes in results for outcome in outcomes]:
                return undone
            self._remove_the_rest(ctx, tell)
        return []

    def _remove_the_rest(self, ctx: Context, tell: Tell) -> None:
        namespace, why = self._own_namespace(ctx)
        objects = _objects(ctx)
        # The account tells who made the namespace, so it goes last.
        last = [target for target in objects if (target.kind, target.name) == (SERVICE_ACCOUNT, ACCOUNT)]
        each(ctx.cluster.delete, [target for target in objects if target not in last])
        if namespace and why:
            ctx.cluster.patch(namespace, {"metadata": {"labels": {MANAGED_BY: None, INSTANCE: None}}})
            tell([done(str(namespace), "Kept", why)])
        elif namespace:
            ctx.cluster.delete(namespace)
            tell([done(str(namespace), "Removed")])
        each(ctx.cluster.delete, last)

    def _own_namespace(self, ctx: Context) -> tuple[ObjectRef | None, str]:
        """The namespace, if it has our label, and why it should stay."""
        body = ctx.cluster.get(NAMESPACE, "", self._namespace)
        metadata = body["metadata"] if body else {}
        if not body or INSTANCE not in metadata.get("labels", {}) or "deletionTimestamp" in metadata:
            return None, ""
        return ObjectRef.to(NAMESPACE, body), why_kept(ctx.cluster, body)

    def _brief(self, ctx: Context) -> Context:
        return replace(ctx, mode=Mode.FULL, pending=(Tick(),), purge=self._purge, memo={}, cache=Cache())


def _configuration(ctx: Context) -> Configuration | None:
    data = (ctx.cluster.get(CONFIG_MAP, ctx.namespace, CONFIG_NAME) or {}).get("data") or {}
    texts = [data.get(CONFIG_KEY, ""), data.get(SET_ASIDE, "")]
    with suppress(GlowplugError):
        texts.append(records.read(ctx, CONTROL).value.config)
    for text in texts:
        with suppress(ConfigError):
            return parse(text)
    return None


def _gate_taint(configuration: Configuration | None) -> str:
    warm = cast(WarmSettings | None, configuration and configuration.settings.get(WARM))
    return warm.gate.taint if warm and warm.gate else ""


def _teardowns(taint: str) -> dict[str, Callable[[Context], Plan]]:
    """Of every capability, since one that has no records costs a read or two."""
    found: dict[str, Callable[[Context], Plan]] = {name: load(name).teardown for name in CAPABILITIES}
    return found | ({"gate": partial(_open_gates, taint)} if taint else {})


def _open_gates(taint: str, ctx: Context) -> Plan:
    """Nodes join with the taint even if no function has ever run to record it."""
    gated = (node for node in ctx.informers.parsed(Query(NODE), Node.parse) if node.has_taint(taint))
    return Plan(
        [marks.lift(node, [taint], "GateOpened", "the gate has left the configuration") for node in gated]
    )


def _objects(ctx: Context) -> list[ObjectRef]:
    ours = f"{MANAGED_BY}=glowplug"
    queries = [Query(kind, labels=f"{ours},{INSTANCE}={ctx.namespace}") for kind in KINDS]
    queries += [Query(CONFIG_MAP, ctx.namespace, labels=f"{ours},{CAPABILITY}")]
    queries += [Query(CONFIG_MAP, ctx.namespace, CONFIG_NAME)]

    def listed(query: Query) -> list[ObjectRef]:
        return ctx.cluster.scan(replace(query, metadata_only=True), partial(ObjectRef.to, query.kind))[0]

    return list(dict.fromkeys(target for targets in each(listed, queries) for target in targets))


def _stop_functions(ctx: Context, objects: Iterable[ObjectRef]) -> None:
    """Takes their rights, and also their orders, since an identity may have rights from elsewhere.

    The gate's CronJob keeps its own, so that an interrupted run strands no node.
    """
    for target in objects:
        if target.kind == kinds.DEPLOYMENT:
            ctx.cluster.delete(target)
        elif target.kind in (kinds.ROLE_BINDING, kinds.CLUSTER_ROLE_BINDING):
            binding = ctx.cluster.get(target.kind, target.namespace, target.name) or {}
            if any(subject["name"] == ACCOUNT for subject in binding.get("subjects") or ()):
                ctx.cluster.delete(target)
    body = ctx.cluster.get(CONFIG_MAP, ctx.namespace, CONFIG_NAME)
    if body and (text := (body.get("data") or {}).get(CONFIG_KEY)):
        ctx.cluster.patch(ObjectRef.to(CONFIG_MAP, body), {"data": {CONFIG_KEY: None, SET_ASIDE: text}})
    if control := ctx.cluster.get(CONFIG_MAP, ctx.namespace, name_of(CONTROL)):
        ctx.cluster.delete(ObjectRef.to(CONFIG_MAP, control))  # It has the last valid configuration.


def _planned(name: str, teardown: Callable[[Context], Plan], ctx: Context) -> Plan:
    try:
        return teardown(ctx)
    except GlowplugError as error:
        return Plan(outcomes=[from_error(name, error)])


def _until_empty(name: str, teardown: Callable[[Context], Plan], ctx: Context, tell: Tell) -> list[Outcome]:
    """Returns what no wait will mend. Raises OutOfTime."""
    retries = 0
    while True:
        ctx.deadline.check()
        plan = _planned(name, teardown, ctx)
        results = apply(ctx, plan.steps)
        outcomes = [*(result.outcome for result in results), *plan.outcomes]
        tell([outcome for outcome in outcomes if outcome.state != "failed"])
        undone = [outcome for outcome in outcomes if outcome.state != "done"]
        if not any(result.outcome.state == "done" for result in results):
            if not any(outcome.state == "waiting" and outcome.after is not None for outcome in undone):
                retries += 1
                if soonest(undone) is None or retries > _MOST_RETRIES:
                    return undone
            ctx.informers.wait(1)
        ctx = replace(ctx, failed_actions=[result.refused for result in results if result.refused])
