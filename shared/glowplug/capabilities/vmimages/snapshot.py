"""Everything that one pass has read."""

from collections.abc import Mapping

from msgspec import field

from glowplug.capabilities.vmimages.job_result import JobResult
from glowplug.capabilities.vmimages.own_jobs import OwnJob, OwnPod
from glowplug.capabilities.vmimages.peer_pods import PeerSettings
from glowplug.capabilities.vmimages.records import State
from glowplug.capabilities.vmimages.settings import Provider, VmImageSettings
from glowplug.capabilities.vmimages.user_manifests import has_jobs_for
from glowplug.errors import GlowplugError
from glowplug.reconcile.actions import Action
from glowplug.reconcile.records import Record
from glowplug.sensitive import Sensitive

# What status and the log call the one thing that this capability manages.
SUBJECT = "pod VM image"


class Snapshot(Sensitive, frozen=True):
    now: float
    settings: VmImageSettings
    record: Record[State]
    backup: Record[State]

    wanted: bool | None
    """Whether an image is wanted. None means that it is unknown, so nothing is built or deleted."""

    provider_name: str
    """Empty if neither the settings nor the cluster name the cloud."""

    namespace: str
    """Where the Jobs run."""

    peer: PeerSettings = field(default_factory=PeerSettings)
    jobs: tuple[OwnJob, ...] = ()

    pods: tuple[OwnPod, ...] = ()
    """The oldest comes first. Their messages may hold credentials."""

    job_result: JobResult | None = None
    """None until the claimed Job has been started."""

    user_manifests: Mapping[str, str] = field(default_factory=dict)

    source_reading: str | GlowplugError = ""
    """The digest of `sourceImage`, or why it is not known. Empty if this pass did not ask."""

    needs_fips_key: bool = False
    run_as_user: int | None = None
    paused: bool = False

    write_errors: tuple[GlowplugError, ...] = ()
    """The errors that the previous pass's writes met."""

    @property
    def state(self) -> State:
        return self.record.value

    def save(self, state: State) -> list[Action]:
        """The actions that write the record, and then its backup."""
        actions = self.record.save(state)
        # Only `backup_step` creates the backup, so that a slow write here cannot undo a teardown.
        if self.backup.exists:
            actions += self.backup.save(state)
        return actions

    @property
    def provider(self) -> Provider | None:
        name = self.provider_name
        if self.settings.needs_users_jobs(name) and not has_jobs_for(name, self.user_manifests):
            return None
        return self.settings.find_provider(name)

    @property
    def source_digest(self) -> str:
        """Plans go by the stored one, so that status and a registry's outage do not change them."""
        is_current = self.state.source_image == self.settings.source_image
        return self.state.source_digest if is_current else ""

    @property
    def is_outdated(self) -> bool:
        """Whether the image in use is ours, and was built from another source than today's."""
        for image in self.state.images:
            if image.id == self.image_id and image.source_digest and self.source_digest:
                return image.source_digest != self.source_digest
        return False

    @property
    def image_id(self) -> str:
        """The id that peer pods boot from, whoever built that image."""
        provider = self.provider
        if provider is None:
            return ""
        return self.peer.config_value(provider.key)

    @property
    def claimed_job(self) -> OwnJob | None:
        """The Job that the claim names. If it names none yet, a suspended Job that was made for it."""
        claim = self.state.claim
        if claim is None:
            return None
        for own in self.jobs:
            if own.target.uid == claim.job_uid:
                return own
            is_unused = not own.was_started and not own.job.deleting
            if not claim.job_uid and is_unused and own.claim_number == self.state.runs:
                return own
        return None
