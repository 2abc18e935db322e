"""What `glowplug doctor` tries: whether the API server would accept the create Job and the delete Job."""

from collections.abc import Iterator

from msgspec.structs import replace

from glowplug.capabilities.vmimages import conditions, openshift
from glowplug.capabilities.vmimages.job import suspended_job
from glowplug.capabilities.vmimages.manifests import manifest_key
from glowplug.capabilities.vmimages.next_job import desired_job
from glowplug.capabilities.vmimages.observe import read_backup, read_record, read_user_manifests
from glowplug.capabilities.vmimages.peer_pods import PeerSettings
from glowplug.capabilities.vmimages.records import Image, Verb
from glowplug.capabilities.vmimages.settings import VmImageSettings
from glowplug.capabilities.vmimages.snapshot import SUBJECT, Snapshot
from glowplug.capabilities.vmimages.user_manifests import USER_JOBS, has_jobs_for
from glowplug.cluster.errors import Conflict
from glowplug.cluster.kinds import JOB
from glowplug.errors import GlowplugError
from glowplug.reconcile import pods
from glowplug.reconcile.context import Context
from glowplug.reconcile.outcome import Outcome, done, from_error


def checks(ctx: Context, settings: VmImageSettings) -> Iterator[Outcome]:
    try:
        yield from _check_both_jobs(ctx, settings)
    except GlowplugError as error:
        yield from_error(SUBJECT, error)


def _check_both_jobs(ctx: Context, settings: VmImageSettings) -> Iterator[Outcome]:
    provider_name = openshift.provider_name(ctx.cluster, settings)
    if not provider_name:
        yield replace(conditions.PROVIDER_UNKNOWN, state="failed")
        return
    provider = settings.find_provider(provider_name)
    user_manifests = read_user_manifests(ctx)
    lacks_jobs = settings.needs_users_jobs(provider_name) and not has_jobs_for(provider_name, user_manifests)
    if provider is None or lacks_jobs:
        yield conditions.unsupported_provider(provider_name)
        return

    snapshot = Snapshot(
        now=ctx.clock(),
        settings=settings,
        record=read_record(ctx),
        backup=read_backup(ctx),
        wanted=True,
        provider_name=provider_name,
        namespace=settings.namespace,
        peer=PeerSettings.read(ctx.cluster, settings.namespace),
        user_manifests=user_manifests,
        run_as_user=pods.user_id(ctx),
    )
    image = Image(provider_name, settings.vm_type, provider.key, build="check")
    yield _check_job(ctx, snapshot, "create", image)
    yield _check_job(ctx, snapshot, "delete", image)


def _check_job(ctx: Context, snapshot: Snapshot, verb: Verb, image: Image) -> Outcome:
    key = manifest_key(snapshot, verb, image)
    desired = desired_job(snapshot, verb, image)
    if isinstance(desired, Outcome):
        return replace(desired, state="failed", subject=key)

    job = suspended_job(snapshot, desired.manifest, desired.claim, claim_number=0)
    try:
        ctx.cluster.create(JOB, job, dry_run=True)
    except Conflict:
        # A Job of that name exists. The API server checks names last, so this one passed everything else.
        pass
    except GlowplugError as error:
        return from_error(key, error)

    source = f"the Job in {USER_JOBS}" if key in snapshot.user_manifests else "the default Job"
    return done(key, "JobAccepted", f"its settings are there, and the API server accepts {source}")
