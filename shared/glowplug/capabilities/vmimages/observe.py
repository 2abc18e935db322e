"""Reads the record, and everything else as it was while the record stayed unchanged.

These reads go straight to the API server. An Informer that lags could show a running Job as deleted.
"""

from functools import partial

from msgspec.structs import replace

from glowplug.capabilities.vmimages import openshift
from glowplug.capabilities.vmimages.job_result import JobResult, StartedJob, Succeeded, job_result
from glowplug.capabilities.vmimages.own_jobs import OwnJob, OwnPod
from glowplug.capabilities.vmimages.peer_pods import BOOT_FIPS, PeerSettings, data_of
from glowplug.capabilities.vmimages.records import BACKUP_NAME, NAME, RECORD_NAME, STATE, State
from glowplug.capabilities.vmimages.settings import VmImageSettings
from glowplug.capabilities.vmimages.snapshot import Snapshot
from glowplug.capabilities.vmimages.source import read_digest
from glowplug.capabilities.vmimages.user_manifests import USER_JOBS
from glowplug.cluster.errors import Forbidden, NotFound
from glowplug.cluster.kinds import CONFIG_MAP, JOB, NAMESPACE, POD
from glowplug.cluster.query import Query
from glowplug.errors import Unavailable
from glowplug.reconcile import jobs, ownership, pods
from glowplug.reconcile.context import Context
from glowplug.reconcile.damage import DamagedRecords
from glowplug.reconcile.records import Record

_READ_ATTEMPTS = 5
_LONGEST_MESSAGE = 600


def observe(ctx: Context, settings: VmImageSettings) -> Snapshot:
    wanted = openshift.is_image_wanted(ctx.cluster, settings)
    source_reading = read_digest(ctx, settings) if wanted else ""
    return replace(take_snapshot(ctx, settings, wanted), source_reading=source_reading)


def take_snapshot(ctx: Context, settings: VmImageSettings, wanted: bool | None) -> Snapshot:
    provider_name = openshift.provider_name(ctx.cluster, settings)
    user_manifests = read_user_manifests(ctx) if settings.needs_users_jobs(provider_name) else {}
    record = read_record(ctx)
    for _ in range(_READ_ATTEMPTS):
        snapshot = Snapshot(
            now=ctx.clock(),
            settings=settings,
            record=record,
            backup=read_backup(ctx),
            wanted=wanted,
            provider_name=provider_name,
            namespace=_job_namespace(settings, record.value),
            user_manifests=user_manifests,
            paused=ctx.paused,
            write_errors=tuple(error for _, error in ctx.failed_actions),
        )
        if not _needs_namespace(snapshot):
            return snapshot
        try:
            snapshot = _read_namespace(ctx, snapshot)
        except NotFound:
            # Another invocation may have saved the Job's result, and deleted the pod whose log we wanted.
            if read_record(ctx).version == record.version:
                raise
        record = read_record(ctx)
        if record.version == snapshot.record.version:
            return snapshot
    raise Unavailable(f"{record.target} kept changing while the Jobs were read", reason="Raced")


def read_record(ctx: Context) -> Record[State]:
    return _read_state(ctx, RECORD_NAME)


def read_backup(ctx: Context) -> Record[State]:
    """Call this after `read_record`. A backup that was read earlier could restore what a teardown removed."""
    return _read_state(ctx, BACKUP_NAME)


def _read_state(ctx: Context, name: str) -> Record[State]:
    body = ctx.cluster.get(CONFIG_MAP, ctx.namespace, name)
    if body is None:
        return STATE.empty(ctx.namespace, name)
    record = STATE.decode_or_empty(body)
    if record.is_damaged:
        ctx.cache.get(DamagedRecords).add(body)
    return record


def read_user_manifests(ctx: Context) -> dict[str, str]:
    return data_of(ctx.cluster.get(CONFIG_MAP, ctx.namespace, USER_JOBS))


def _job_namespace(settings: VmImageSettings, state: State) -> str:
    """A claimed Job is followed where it began, even if the setting has changed since."""
    if state.claim:
        return str(state.settings["namespace"])
    return settings.namespace


def _needs_namespace(snapshot: Snapshot) -> bool:
    """While peer pods have never been used, their namespace need not even exist."""
    if snapshot.record.exists:
        return True
    if snapshot.provider is None:
        return False
    return bool(snapshot.wanted) or snapshot.settings.state == "absent"


def _read_namespace(ctx: Context, snapshot: Snapshot) -> Snapshot:
    namespace = snapshot.namespace
    try:
        peer = PeerSettings.read(ctx.cluster, namespace)
    except Forbidden:
        if ctx.cluster.get(NAMESPACE, "", namespace):
            raise
        # The namespace was deleted, and with it our Role and any Job.
        return replace(snapshot, job_result=_read_job_result(ctx, snapshot))

    if snapshot.state.claim:
        # These reads only start Informers, so that a change to the Job or its pod ends a wait early.
        jobs.read_jobs(ctx, NAME, namespace)
        jobs.read_pods(ctx, NAME, namespace)

    # Jobs are read before pods. If a complete Job then has no pod, that pod is really gone.
    ours = ownership.selector(NAME)
    own_jobs = ctx.cluster.parsed(Query(JOB, namespace, labels=ours), OwnJob.parse)
    own_pods = ctx.cluster.parsed(Query(POD, namespace, labels=ours), OwnPod.parse)
    own_pods.sort(key=lambda own: (own.pod.created, own.pod.target.name))
    snapshot = replace(snapshot, peer=peer, jobs=tuple(own_jobs), pods=tuple(own_pods))

    result = _read_job_result(ctx, snapshot)
    if result:
        return replace(snapshot, job_result=result)
    if snapshot.wanted and snapshot.image_id and not snapshot.is_outdated:
        return snapshot
    return _read_inputs_of_next_job(ctx, snapshot)


def _read_inputs_of_next_job(ctx: Context, snapshot: Snapshot) -> Snapshot:
    needs_fips_key = False
    if snapshot.wanted and not snapshot.peer.has(BOOT_FIPS):
        needs_fips_key = openshift.uses_fips(ctx.cluster, snapshot.settings)
    return replace(
        snapshot,
        user_manifests=read_user_manifests(ctx),
        needs_fips_key=needs_fips_key,
        run_as_user=pods.user_id(ctx),
    )


def _read_job_result(ctx: Context, snapshot: Snapshot) -> JobResult | None:
    claim = snapshot.state.claim
    if claim is None or not claim.job_uid:
        return None
    own_job = snapshot.claimed_job
    if own_job and not own_job.was_started:
        return None

    its_pods = [own.pod for own in snapshot.pods if own.job_uid == claim.job_uid]
    pod_refusal = ""
    if own_job and not its_pods:
        pod_refusal = jobs.read_refusals(ctx, snapshot.namespace).get(claim.job_uid, "")
    provider = snapshot.settings.find_provider(claim.image.provider)
    started = StartedJob(
        claim=claim,
        job=own_job.job if own_job else None,
        pods=its_pods,
        pod_refusal=pod_refusal,
        gone_errors=provider.gone if provider else (),
        read_log=partial(ctx.cluster.log, snapshot.namespace),
        # The Job may have written the key, and ended, since the snapshot's copy was read.
        read_key=lambda key: PeerSettings.read(ctx.cluster, snapshot.namespace).config_value(key),
    )
    result = job_result(started, snapshot.now)
    if isinstance(result, Succeeded):
        return result
    # The message may quote a container's output, and it goes into status, Events and the record.
    message = snapshot.peer.mask(result.message)
    return replace(result, message=message[:_LONGEST_MESSAGE])
