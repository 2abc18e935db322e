"""What `vmImages` stores: the images that it built, and the one Job that may run."""

from dataclasses import dataclass, field
from typing import Any, Literal

from glowplug.reconcile.backoff import Failure
from glowplug.reconcile.records import RecordType

NAME = "vmImages"
RECORD_NAME = "glowplug-vm-images"

Verb = Literal["create", "delete"]


@dataclass(frozen=True)
class Image:
    provider: str
    vm_type: str
    key: str  # Where its id goes in peer-pods-cm.
    build: str  # What the Jobs tag it with. Every try at one image has the same, and can resume the last.
    id: str = ""  # Empty until it is built.
    offered: bool = False  # Its id was written, or found the key taken. It is never written again.


@dataclass(frozen=True)
class Run:
    """A claim on one Job."""

    verb: Verb
    image: Image
    inputs: str  # A fingerprint of all that the Job depends on.
    recipe: str  # The same without credentials. A new key is a reason to retry, but not to build again.
    job_uid: str = ""  # The only Job that may be released for it.


@dataclass(frozen=True)
class Setback:
    run: Run
    failure: Failure


@dataclass(frozen=True)
class State:
    runs: int = 0  # The number of the latest claim. It never goes back, so the record stays.
    run: Run | None = None
    setback: Setback | None = None
    images: tuple[Image, ...] = ()  # Only these are ever deleted.
    built_from: str = ""  # The recipe of the latest image,
    builds: int = 0  # and how many in a row were built from it.
    settings: dict[str, Any] = field(default_factory=dict)  # As of the latest claim: teardown is given none.


STATE = RecordType(NAME, "state", State)
