"""The changes that a plan can ask for. A capability subclasses Action for effects outside the cluster."""

from abc import abstractmethod
from typing import TYPE_CHECKING

from glowplug.cluster.errors import Conflict, NotFound
from glowplug.cluster.kinds import SECRET, Json, Kind, ObjectRef
from glowplug.reconcile.ownership import Foreign, is_ours
from glowplug.sensitive import Sensitive

if TYPE_CHECKING:
    from glowplug.reconcile.context import Context


class Action(Sensitive, frozen=True):
    @abstractmethod
    def run(self, ctx: "Context") -> None:
        """Raises Conflict if someone else wrote first, or another GlowplugError."""

    @abstractmethod
    def __str__(self) -> str:
        """One line for a dry run."""

    def preview(self) -> Json | None:
        """What a dry run shows below that line. It never holds a secret."""
        return None


class _Put(Action, frozen=True):
    kind: Kind
    body: Json

    @property
    def target(self) -> ObjectRef:
        return ObjectRef.to(self.kind, self.body)

    def preview(self) -> Json:
        return _masked(self.kind, self.body)

    def __str__(self) -> str:
        verb = type(self).__name__.lower()
        return f"{verb} {self.target}"


class Create(_Put, frozen=True):
    """Of two racing creates only one succeeds, and the other's step stops. Work is claimed this way."""

    def run(self, ctx: "Context") -> None:
        try:
            created = ctx.cluster.create(self.kind, self.body)
        except Conflict:
            existing = ctx.cluster.get(self.kind, self.target.namespace, self.target.name)
            if existing and not is_ours(existing):
                raise Foreign(self.target) from None
            raise
        ctx.informers.record_write(self.kind, created)


class Replace(_Put, frozen=True):
    """The body carries the resourceVersion that it was planned from."""

    def run(self, ctx: "Context") -> None:
        try:
            replaced = ctx.cluster.replace(self.kind, self.body)
        except NotFound as error:
            # The object was deleted since the plan, which is a lost race like any other.
            raise Conflict(str(error)) from None
        ctx.informers.record_write(self.kind, replaced)


class Apply(_Put, frozen=True):
    """Server-side apply. A resourceVersion in the body is a precondition, if the object exists."""

    def run(self, ctx: "Context") -> None:
        applied = ctx.cluster.apply(self.kind, self.body)
        ctx.informers.record_write(self.kind, applied)


class Patch(Action, frozen=True):
    """A JSON merge patch. Give `version` whenever it rewrites a list or depends on what was read."""

    target: ObjectRef
    patch: Json
    version: str = ""
    subresource: str = ""

    def run(self, ctx: "Context") -> None:
        patch = dict(self.patch)
        if self.version:
            patch["metadata"] = patch.get("metadata", {}) | {"resourceVersion": self.version}
        try:
            patched = ctx.cluster.patch(self.target, patch, self.subresource)
        except NotFound as error:
            raise Conflict(str(error)) from None
        ctx.informers.record_write(self.target.kind, patched)

    def preview(self) -> Json:
        return _masked(self.target.kind, self.patch)

    def __str__(self) -> str:
        return f"patch {self.target} {self.subresource}".rstrip()


class Delete(Action, frozen=True):
    """The target carries its UID, so that a new object of the same name is never deleted."""

    target: ObjectRef
    version: str = ""
    propagation: str = "Background"

    def run(self, ctx: "Context") -> None:
        answer = ctx.cluster.delete(self.target, self.version, self.propagation)
        is_terminating = bool(answer.get("metadata", {}).get("finalizers"))
        if is_terminating:
            ctx.informers.record_write(self.target.kind, answer)
        else:
            ctx.informers.record_delete(self.target)

    def __str__(self) -> str:
        return f"delete {self.target}"


def _masked(kind: Kind, body: Json) -> Json:
    if kind != SECRET:
        return body
    masked = dict(body)
    for key in ("data", "stringData"):
        if body.get(key):
            masked[key] = dict.fromkeys(body[key], "***")
    # The annotations go too, since `kubectl apply` keeps a copy of the data in one of them.
    masked["metadata"] = dict(body.get("metadata", {}))
    masked["metadata"].pop("annotations", None)
    return masked
