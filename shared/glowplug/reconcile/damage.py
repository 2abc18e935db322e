"""A damaged record is copied aside for a person to look at, deleted, and then rebuilt like a missing one."""

from glowplug.cluster.kinds import CONFIG_MAP, Json, ObjectRef
from glowplug.cluster.query import Query
from glowplug.logs import log
from glowplug.reconcile import ownership
from glowplug.reconcile.actions import Action, Create, Delete, Replace
from glowplug.reconcile.context import Context
from glowplug.reconcile.outcome import Outcome, done, failed
from glowplug.reconcile.plan import Plan, Step

# The copies have this as their capability, so that no reconciler lists them.
_COPY_CAPABILITY = "damaged"


class DamagedRecords:
    """The damaged records that a pass has read as empty. It lives in `ctx.cache`, and the loop empties it."""

    def __init__(self) -> None:
        self._bodies: dict[str, Json] = {}

    def add(self, body: Json) -> None:
        self._bodies[body["metadata"]["name"]] = body

    def take_plan(self) -> Plan:
        """The plan that moves them aside."""
        plan = Plan()
        for body in self._bodies.values():
            target = ObjectRef.to(CONFIG_MAP, body)
            actions = [KeepCopy(body), Delete(target, body["metadata"]["resourceVersion"])]
            message = f"it was damaged, and a copy is in {_copy_name(target.name)}"
            plan.steps.append(Step(str(target), "RecordMovedAside", actions, message))
            plan.outcomes.append(damaged(target))
        self._bodies = {}
        return plan


class KeepCopy(Action, frozen=True):
    """There is one copy for each record, so damage that returns replaces the earlier copy."""

    body: Json

    def run(self, ctx: Context) -> None:
        name = self.body["metadata"]["name"]
        copy = ownership.new_object(
            CONFIG_MAP,
            _COPY_CAPABILITY,
            ctx.namespace,
            _copy_name(name),
            data=self.body.get("data"),
            binaryData=self.body.get("binaryData"),
        )
        earlier = ctx.cluster.get(CONFIG_MAP, ctx.namespace, _copy_name(name))
        if earlier and ownership.is_ours(earlier):
            copy["metadata"]["resourceVersion"] = earlier["metadata"]["resourceVersion"]
            Replace(CONFIG_MAP, copy).run(ctx)
        else:
            Create(CONFIG_MAP, copy).run(ctx)
        log("WARNING", f"the record {name} is damaged, and a copy is in {_copy_name(name)}")

    def __str__(self) -> str:
        return f"keep a copy of {ObjectRef.to(CONFIG_MAP, self.body)}"


def damaged(target: ObjectRef) -> Outcome:
    fix = "The next tick keeps a copy of it, and rebuilds it."
    return failed(str(target), "UnreadableState", "this record is damaged", after=0, fix=fix, about=target)


def read_copies(ctx: Context) -> list[Outcome]:
    """A notice for each copy, so that status shows the damage until someone has looked at it."""
    query = Query(CONFIG_MAP, ctx.namespace, labels=ownership.selector(_COPY_CAPABILITY), metadata_only=True)
    fix = f"Find out what damaged it. Then: kubectl -n {ctx.namespace} delete configmap -l {query.labels}"
    notices = []
    for body in ctx.informers.items(query):
        subject = str(ObjectRef.to(CONFIG_MAP, body))
        notices.append(
            done(subject, "RecordWasDamaged", "a copy of a record that had to be rebuilt", fix=fix)
        )
    return notices


def _copy_name(record_name: str) -> str:
    return "glowplug-damaged-" + record_name.removeprefix("glowplug-")
