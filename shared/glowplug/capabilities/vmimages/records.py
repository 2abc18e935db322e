"""What `vmImages` stores: the images that it built, and the one Job that may run.

The names of these fields are the keys of the stored JSON, so they cannot change.
"""

from typing import Any, Literal

from msgspec import Struct, field

from glowplug.reconcile.backoff import Failure
from glowplug.reconcile.records import RecordType

NAME = "vmImages"
RECORD_NAME = "glowplug-vm-images"
BACKUP_NAME = "glowplug-vm-images-backup"

Verb = Literal["create", "delete"]


class Image(Struct, frozen=True, omit_defaults=True):
    provider: str
    vm_type: str

    key: str
    """The key of peer-pods-cm that holds its id."""

    build: str
    """The tag that Jobs put on cloud resources. Retries have the same one, so that they can resume."""

    id: str = ""
    """Empty until the image is built."""

    offered: bool = False
    """Its id was written to peer-pods-cm, or the key had a value already. It is never written again."""

    source_digest: str = ""
    """What it was built from, if `sourceImage` is in a registry."""

    replaces: str = ""
    """The id of our image from an older source. The key may be overwritten while it has that value."""


class JobClaim(Struct, frozen=True, omit_defaults=True):
    """Reserves the one Job that may run."""

    verb: Verb
    image: Image

    inputs: str
    """A hash of everything that the Job depends on. When it changes, a failed Job is tried again."""

    recipe: str
    """The same hash without credentials. New credentials justify a retry, but not another image."""

    job_uid: str = ""
    """The only Job that may be started for this claim."""

    job_writes_id: bool = False
    """Whether the Job puts the id into peer-pods-cm by itself, and has no container that prints it."""


class LastFailure(Struct, frozen=True, omit_defaults=True):
    run: JobClaim
    failure: Failure

    @property
    def claim(self) -> JobClaim:
        return self.run


class State(Struct, frozen=True, omit_defaults=True):
    runs: int = 0
    """The number of the latest claim. It must never go back, so the record stays even without images."""

    run: JobClaim | None = None
    setback: LastFailure | None = None

    images: tuple[Image, ...] = ()
    """The images that Glowplug built. No other image is ever deleted."""

    built_from: str = ""
    """The `recipe` of the latest build."""

    builds: int = 0
    """How many images in a row were built with that same `recipe`."""

    settings: dict[str, Any] = field(default_factory=dict)
    """The settings at the time of the latest claim. Teardown needs them, and has no configuration."""

    source_image: str = ""

    source_digest: str = ""
    """What the registry last said that `source_image` names."""

    @property
    def claim(self) -> JobClaim | None:
        return self.run

    @property
    def last_failure(self) -> LastFailure | None:
        return self.setback

    @property
    def image_ids(self) -> list[str]:
        return [image.id for image in self.images]

    def failure_of(self, claim: JobClaim) -> Failure | None:
        """The last failure, if that Job had the same inputs as this claim."""
        last = self.last_failure
        if last and last.claim.inputs == claim.inputs:
            return last.failure
        return None


STATE = RecordType(NAME, "state", State)
