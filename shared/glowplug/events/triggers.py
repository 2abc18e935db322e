"""What an event boils down to. A hint says where to look; the truth is always read afresh."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Push:
    """Something was pushed to a registry. `host` is empty if the sender does not give one."""

    host: str
    repository: str
    tag: str = ""
    digest: str = ""
    at: float = 0.0  # When the sender says it happened, in epoch seconds; 0 if it does not say.
    received: float = 0.0  # When it first reached a function; set by dispatch.

    @property
    def name(self) -> str:
        return f"{self.host}/{self.repository}" if self.host else self.repository

    def __str__(self) -> str:
        return f"push {self.name}{self.tag and ':'}{self.tag}{self.digest and '@'}{self.digest}"


@dataclass(frozen=True, slots=True)
class Tick:
    """Look at everything."""

    def __str__(self) -> str:
        return "tick"


@dataclass(frozen=True, slots=True)
class Change:
    """An API object was written. `name` is empty if the event does not tell which."""

    verb: str  # create, update, patch, delete or deletecollection
    group: str
    resource: str
    namespace: str = ""
    name: str = ""
    own: bool = False  # Glowplug wrote it: the user agent starts with "glowplug/".

    def __str__(self) -> str:
        return f"audit {self.verb} {self.resource} {self.namespace or '-'} {self.name or '-'}"


Trigger = Push | Tick | Change


@dataclass(frozen=True, slots=True)
class Requeue:
    """Work that an invocation could not finish, handed over through the queue."""

    capability: str  # Empty if the time ran out before the hints were routed.
    triggers: tuple[Trigger, ...]
    idle: float = 0.0  # For how many seconds the chain has made no progress.
    lease: str = ""  # The holder's name, if it could not give the chain's lease up.

    def __str__(self) -> str:
        return f"resume {self.capability or '-'}"
