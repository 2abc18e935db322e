"""Reads the catalogs' Jobs, their pods, and why a pod is missing or has failed."""

from glowplug.capabilities.catalogs.job import CONTAINER, has_failed
from glowplug.capabilities.catalogs.records import CAPABILITY, CatalogRecords
from glowplug.capabilities.catalogs.settings import CatalogSettings
from glowplug.capabilities.catalogs.snapshot import ObservedJob
from glowplug.cluster.errors import Forbidden
from glowplug.errors import GlowplugError
from glowplug.reconcile import jobs
from glowplug.reconcile.context import Context
from glowplug.reconcile.jobs import Job, Pod

_LOG_LINES = 20
_LOG_LENGTH = 2000


def read_jobs(ctx: Context, settings: CatalogSettings, records: CatalogRecords) -> dict[str, ObservedJob]:
    """The Jobs, by their names."""
    if not settings.runs_jobs:
        had_jobs = any(record.value.source.by_job for record in records.readable.values())
        leftovers = read_leftover_jobs(ctx) if had_jobs else []
        return {job.target.name: ObservedJob(job) for job in leftovers}

    own_jobs = jobs.read_jobs(ctx, CAPABILITY, ctx.namespace)
    if not own_jobs:
        return {}
    pods_by_job = jobs.read_pods(ctx, CAPABILITY, ctx.namespace)
    observed = {}
    for job in own_jobs:
        pods = pods_by_job.get(job.target.uid, [])
        observed[job.target.name] = _observe_job(ctx, job, pods)
    return observed


def read_leftover_jobs(ctx: Context) -> list[Job]:
    """The permission to see Jobs may have gone with the setting. They then end at their own deadline."""
    try:
        return jobs.read_jobs(ctx, CAPABILITY, ctx.namespace)
    except Forbidden:
        return []


def job_refusal(ctx: Context, job_name: str) -> GlowplugError | None:
    """Why the previous pass could not create this Job."""
    for create, error in jobs.refused_creates(ctx):
        if create.target.name == job_name:
            return error
    return None


def _observe_job(ctx: Context, job: Job, pods: list[Pod]) -> ObservedJob:
    if not pods:
        refusals = jobs.read_refusals(ctx, ctx.namespace)
        return ObservedJob(job, pod_refusal=refusals.get(job.target.uid, ""))
    newest_pod = pods[-1]
    if has_failed(newest_pod):
        return ObservedJob(job, newest_pod, log=_read_log(ctx, newest_pod))
    return ObservedJob(job, newest_pod)


def _read_log(ctx: Context, pod: Pod) -> str:
    failed_containers = [container.name for container in pod.containers if container.exit_code]
    container_name = failed_containers[0] if failed_containers else CONTAINER
    try:
        log = ctx.cluster.log(ctx.namespace, pod.target.name, container_name, _LOG_LINES)
    except GlowplugError as error:
        # When a pod's phase is Unknown, its node seldom answers.
        return f"(its log cannot be read: {error})"
    return log[-_LOG_LENGTH:].strip()
