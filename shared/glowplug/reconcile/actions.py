"""The changes that a plan can ask for. A capability subclasses Action for effects outside the cluster."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from glowplug.cluster.errors import Conflict, NotFound
from glowplug.cluster.kinds import SECRET, Json, Kind, ObjectRef
from glowplug.reconcile.ownership import Foreign, is_ours

if TYPE_CHECKING:
    from glowplug.reconcile.context import Context


class Action(ABC):
    @abstractmethod
    def run(self, ctx: "Context") -> None:
        """Raises Conflict if someone else came first, or another GlowplugError."""

    @abstractmethod
    def __str__(self) -> str:
        """One line for a dry run."""

    def preview(self) -> Json | None:
        """What a dry run shows below that line. It never holds a secret."""
        return None


@dataclass(frozen=True)
class _Put(Action):
    kind: Kind
    body: Json = field(repr=False)

    @property
    def target(self) -> ObjectRef:
        return ObjectRef.to(self.kind, self.body)

    def preview(self) -> Json:
        return _masked(self.kind, self.body)

    def __str__(self) -> str:
        return f"{type(self).__name__.lower()} {self.target}"


class Create(_Put):
    """Of two racing creates, one wins; the other's step stops there. That is how work is claimed."""

    def run(self, ctx: "Context") -> None:
        try:
            ctx.informers.record_write(self.kind, ctx.cluster.create(self.kind, self.body))
        except Conflict:
            found = ctx.cluster.get(self.kind, self.target.namespace, self.target.name)
            if found and not is_ours(found):
                raise Foreign(self.target) from None
            raise


class Replace(_Put):
    """The body carries the resourceVersion that it was planned from."""

    def run(self, ctx: "Context") -> None:
        try:
            ctx.informers.record_write(self.kind, ctx.cluster.replace(self.kind, self.body))
        except NotFound as error:
            raise Conflict(str(error)) from None


class Apply(_Put):
    """Server-side apply. A resourceVersion in the body is a precondition, if the object exists."""

    def run(self, ctx: "Context") -> None:
        ctx.informers.record_write(self.kind, ctx.cluster.apply(self.kind, self.body))


@dataclass(frozen=True)
class Patch(Action):
    """A JSON merge patch. Give `version` whenever it rewrites a list or depends on what was read."""

    target: ObjectRef
    patch: Json = field(repr=False)
    version: str = ""
    subresource: str = ""

    def run(self, ctx: "Context") -> None:
        patch = self.patch
        if self.version:
            patch = {**patch, "metadata": {**patch.get("metadata", {}), "resourceVersion": self.version}}
        try:
            ctx.informers.record_write(
                self.target.kind, ctx.cluster.patch(self.target, patch, self.subresource)
            )
        except NotFound as error:
            raise Conflict(str(error)) from None

    def preview(self) -> Json:
        return _masked(self.target.kind, self.patch)

    def __str__(self) -> str:
        return f"patch {self.target} {self.subresource}".rstrip()


@dataclass(frozen=True)
class Delete(Action):
    target: ObjectRef  # With its UID.
    version: str = ""
    propagation: str = "Background"

    def run(self, ctx: "Context") -> None:
        answer = ctx.cluster.delete(self.target, self.version, self.propagation)
        if answer.get("metadata", {}).get("finalizers"):
            ctx.informers.record_write(self.target.kind, answer)
        else:
            ctx.informers.record_delete(self.target)

    def __str__(self) -> str:
        return f"delete {self.target}"


def _masked(kind: Kind, body: Json) -> Json:
    if kind != SECRET:
        return body
    masked = {key: dict.fromkeys(body[key], "***") for key in ("data", "stringData") if body.get(key)}
    # Annotations go too: `kubectl apply` keeps a copy of the data in one.
    metadata = {key: value for key, value in body.get("metadata", {}).items() if key != "annotations"}
    return {**body, **masked, "metadata": metadata}
