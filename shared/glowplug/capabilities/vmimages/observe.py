"""Reads the record, and all else as it stood while the record was at that version.

These reads go to the API server itself: a watch that lags would show a running Job as gone.
"""

import base64
import json
from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from glowplug.capabilities.vmimages import openshift
from glowplug.capabilities.vmimages.records import NAME, RECORD_NAME, STATE, State
from glowplug.capabilities.vmimages.settings import VmImageSettings
from glowplug.capabilities.vmimages.snapshot import (
    BOOT_FIPS,
    CREDENTIAL,
    PEER_CONFIG,
    PEER_SECRET,
    USER_JOBS,
    Failed,
    OwnJob,
    OwnPod,
    PeerSettings,
    Running,
    Snapshot,
    Verdict,
)
from glowplug.capabilities.vmimages.verdict import judge
from glowplug.cluster.errors import Forbidden, NotFound
from glowplug.cluster.kinds import CONFIG_MAP, JOB, NAMESPACE, POD, SECRET, Json, ObjectRef
from glowplug.cluster.query import Query
from glowplug.errors import Unavailable
from glowplug.reconcile import jobs, ownership, pods
from glowplug.reconcile.context import Context
from glowplug.reconcile.records import Record

_ATTEMPTS = 5
_LONGEST_MESSAGE = 600


def observe(ctx: Context, settings: VmImageSettings) -> Snapshot:
    return take_snapshot(ctx, settings, openshift.wanted(ctx.cluster, settings))


def take_snapshot(ctx: Context, settings: VmImageSettings, wanted: bool | None) -> Snapshot:
    provider = openshift.provider(ctx.cluster, settings)
    refusals = tuple(error for _, error in ctx.failed_actions)
    record = read_record(ctx)
    for _ in range(_ATTEMPTS):
        # A Job is seen to its end where it began, even if the setting has changed since.
        namespace = record.value.settings["namespace"] if record.value.run else settings.namespace
        snapshot = Snapshot(ctx.clock(), settings, record, wanted, provider, namespace)
        if not record.version and not (settings.cloud(provider) and (wanted or settings.state == "absent")):
            return snapshot  # The namespace need not even exist.
        try:
            snapshot = _in_namespace(ctx, replace(snapshot, paused=ctx.paused, refusals=refusals))
        except NotFound:  # A pod, whose log another invocation may have read first.
            if read_record(ctx).version == record.version:
                raise
        record = read_record(ctx)
        if record.version == snapshot.record.version:
            return snapshot
    raise Unavailable(f"{record.target} kept changing while the Jobs were read", reason="Raced")


def read_record(ctx: Context) -> Record[State]:
    body = ctx.cluster.get(CONFIG_MAP, ctx.namespace, RECORD_NAME)
    return STATE.decode(body) if body else STATE.empty(ctx.namespace, RECORD_NAME)


def read_peer_settings(ctx: Context, namespace: str) -> tuple[PeerSettings, list[str]]:
    """And the values that no message may hold."""
    config = ctx.cluster.get(CONFIG_MAP, namespace, PEER_CONFIG)
    secret = ctx.cluster.get(SECRET, namespace, PEER_SECRET)
    values = _data(config)
    hidden = {key: base64.b64decode(value).decode(errors="replace") for key, value in _data(secret).items()}
    # Salted with the UID, it gives nothing to guess against to anyone who cannot read the Secret.
    salted = json.dumps([secret and secret["metadata"]["uid"], hidden], sort_keys=True)
    peer = PeerSettings(
        ObjectRef.to(CONFIG_MAP, config) if config else None,
        config["metadata"]["resourceVersion"] if config else "",
        values,
        {key: bool(value.strip()) for key, value in hidden.items()},
        ownership.fingerprint(salted),
    )
    return peer, [*hidden.values(), *(value for key, value in values.items() if CREDENTIAL.search(key))]


def read_manifests(ctx: Context) -> dict[str, str]:
    return _data(ctx.cluster.get(CONFIG_MAP, ctx.namespace, USER_JOBS))


def _in_namespace(ctx: Context, snapshot: Snapshot) -> Snapshot:
    try:
        peer, hidden = read_peer_settings(ctx, snapshot.namespace)
    except Forbidden:
        if ctx.cluster.get(NAMESPACE, "", snapshot.namespace):
            raise
        return replace(
            snapshot, verdict=_verdict(ctx, snapshot, [])
        )  # Our Role went with it, and so did any Job.
    if snapshot.state.run:  # Only so that a pass that waits is woken when they change.
        jobs.read_jobs(ctx, NAME, snapshot.namespace)
        jobs.read_pods(ctx, NAME, snapshot.namespace)
    ours = ownership.selector(NAME)
    # Jobs before pods: a Job that is complete then has its pod among them, unless that is gone for good.
    own_jobs, _ = ctx.cluster.scan(Query(JOB, snapshot.namespace, labels=ours), OwnJob.parse)
    own_pods, _ = ctx.cluster.scan(Query(POD, snapshot.namespace, labels=ours), OwnPod.parse)
    own_pods.sort(key=lambda own: (own.pod.created, own.pod.target.name))
    snapshot = replace(snapshot, peer=peer, jobs=tuple(own_jobs), pods=tuple(own_pods))
    snapshot = replace(snapshot, verdict=_verdict(ctx, snapshot, hidden))
    if snapshot.verdict or (snapshot.wanted and snapshot.image_id):
        return snapshot  # No Job is about to start.
    fips = (
        bool(snapshot.wanted) and not peer.has(BOOT_FIPS) and openshift.fips(ctx.cluster, snapshot.settings)
    )
    return replace(snapshot, manifests=read_manifests(ctx), fips=fips, user=pods.user_id(ctx))


def _verdict(ctx: Context, snapshot: Snapshot, hidden: list[str]) -> Verdict | None:
    run, job = snapshot.state.run, snapshot.job
    if not run or not run.job_uid or (job and job.held):
        return None
    its_pods = [own.pod for own in snapshot.pods if own.made_by == run.job_uid]
    refusal = "" if its_pods or not job else jobs.read_refusals(ctx, snapshot.namespace).get(run.job_uid, "")
    cloud = snapshot.settings.cloud(run.image.provider)
    log = partial(ctx.cluster.log, snapshot.namespace)
    verdict = judge(
        run, job.job if job else None, its_pods, refusal, cloud.gone if cloud else (), log, snapshot.now
    )
    if isinstance(verdict, Running | Failed):
        return replace(verdict, message=redact(verdict.message, hidden)[:_LONGEST_MESSAGE])
    return verdict


def redact(text: str, hidden: Iterable[str]) -> str:
    lines = {line.strip() for value in hidden for line in value.splitlines()}
    for line in sorted(lines, key=len, reverse=True):
        if len(line) > 3:  # Hiding every "1" would hide the exit code, and no secret.
            text = text.replace(line, "***")
    return text


def _data(body: Json | None) -> dict[str, str]:
    return (body or {}).get("data") or {}
