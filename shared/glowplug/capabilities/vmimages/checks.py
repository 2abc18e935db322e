"""What `doctor` tries: whether an image could be built, and deleted again."""

from collections.abc import Iterator
from dataclasses import replace

from glowplug.capabilities.vmimages import openshift
from glowplug.capabilities.vmimages.manifests import key_of
from glowplug.capabilities.vmimages.next_job import held_job, task
from glowplug.capabilities.vmimages.observe import read_manifests, read_peer_settings, read_record
from glowplug.capabilities.vmimages.records import Image, Verb
from glowplug.capabilities.vmimages.settings import VmImageSettings
from glowplug.capabilities.vmimages.snapshot import SUBJECT, USER_JOBS, Snapshot
from glowplug.cluster.errors import Conflict
from glowplug.cluster.kinds import JOB
from glowplug.errors import GlowplugError
from glowplug.reconcile import pods
from glowplug.reconcile.context import Context
from glowplug.reconcile.outcome import Outcome, done, failed, from_error


def checks(ctx: Context, settings: VmImageSettings) -> Iterator[Outcome]:
    try:
        yield from _checks(ctx, settings)
    except GlowplugError as error:
        yield from_error(SUBJECT, error)


def _checks(ctx: Context, settings: VmImageSettings) -> Iterator[Outcome]:
    provider = openshift.provider(ctx.cluster, settings)
    if not provider:
        yield failed(
            SUBJECT, "ProviderUnknown", "no Infrastructure names the cloud", fix="Set vmImages.provider."
        )
    elif not (cloud := settings.cloud(provider)):
        yield done(SUBJECT, "Skipped", f"there are no pod VM images for {provider}")
    else:
        snapshot = Snapshot(ctx.clock(), settings, read_record(ctx), True, provider, settings.namespace)
        peer, _ = read_peer_settings(ctx, settings.namespace)
        snapshot = replace(snapshot, peer=peer, manifests=read_manifests(ctx), user=pods.user_id(ctx))
        image = Image(provider, settings.vm_type, cloud.key, build="check")
        yield _job(ctx, snapshot, "create", image)
        yield _job(ctx, snapshot, "delete", image)


def _job(ctx: Context, snapshot: Snapshot, verb: Verb, image: Image) -> Outcome:
    key, found = key_of(verb, image), task(snapshot, verb, image)
    if isinstance(found, Outcome):
        return replace(found, state="failed", subject=key)
    try:
        ctx.cluster.create(JOB, held_job(snapshot, found, 0), dry_run=True)
    except Conflict:
        pass  # One is running, and this one got as far as its name.
    except GlowplugError as error:
        return from_error(key, error)
    source = f"the Job in {USER_JOBS}" if key in snapshot.manifests else "the default Job"
    return done(key, "JobAccepted", f"its settings are there, and the API server accepts {source}")
