"""The reasons to run. A trigger only says where to look: the truth is read from the registry or the cluster.

The fields of these classes are stored in queued messages and in leases, so their names must not change.
"""

from msgspec import Struct

from glowplug.registry.reference import join_reference


class Push(Struct, frozen=True, omit_defaults=True):
    """Something was pushed to a registry."""

    host: str
    """Empty if the sender does not give one."""

    repository: str
    tag: str = ""
    digest: str = ""

    at: float = 0.0
    """When the sender says that it happened, in epoch seconds, or 0 if it does not say."""

    received: float = 0.0
    """When it first reached a function. The dispatcher sets this."""

    @property
    def name(self) -> str:
        if not self.host:
            return self.repository
        return f"{self.host}/{self.repository}"

    def __str__(self) -> str:
        return "push " + join_reference(self.name, self.tag, self.digest)


class Tick(Struct, frozen=True):
    """Look at everything."""

    def __str__(self) -> str:
        return "tick"


class Change(Struct, frozen=True, omit_defaults=True):
    """An API object was written."""

    verb: str
    """One of create, update, patch, delete and deletecollection."""

    group: str
    resource: str
    namespace: str = ""

    name: str = ""
    """Empty if the event does not say which object it was."""

    own: bool = False
    """Glowplug wrote it, as the user agent shows."""

    def __str__(self) -> str:
        namespace = self.namespace or "-"
        name = self.name or "-"
        return f"audit {self.verb} {self.resource} {namespace} {name}"


Trigger = Push | Tick | Change


class Requeue(Struct, frozen=True):
    """Work that an invocation could not finish, and puts on the queue for the next."""

    capability: str
    """Empty if the time ran out before the triggers were routed to capabilities."""

    triggers: tuple[Trigger, ...]

    idle: float = 0.0
    """For how many seconds this work has made no progress."""

    lease: str = ""
    """The holder of a lease that could not be released. The next invocation takes that lease over."""

    def __str__(self) -> str:
        return f"resume {self.capability or '-'}"
