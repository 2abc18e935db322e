"""Reads the cluster and, when there is news, the registries and the store."""

from collections.abc import Mapping
from dataclasses import replace

from glowplug.capabilities.catalogs import job, records, sources
from glowplug.capabilities.catalogs.actions import Unpack
from glowplug.capabilities.catalogs.records import CATALOG, TRASH, TRASH_NAME, record_name
from glowplug.capabilities.catalogs.resource import Catalog
from glowplug.capabilities.catalogs.settings import CatalogSettings
from glowplug.capabilities.catalogs.snapshot import Running, Seen, Snapshot, subject
from glowplug.capabilities.catalogs.sources import LeftAlone, Wish
from glowplug.capabilities.catalogs.state import State
from glowplug.clouds.stores import open_store
from glowplug.cluster.errors import Forbidden
from glowplug.errors import GlowplugError, Unavailable
from glowplug.events.triggers import Push, Tick
from glowplug.parallel import each
from glowplug.reconcile import jobs, pods
from glowplug.reconcile.context import Context, Mode
from glowplug.reconcile.jobs import Job, Pod
from glowplug.reconcile.outcome import Outcome, from_error
from glowplug.reconcile.pushes import is_about
from glowplug.reconcile.records import Record, Save
from glowplug.registry.reference import ImageRef

_LOG_LINES = 20
_LOG_LENGTH = 2000

_Records = Mapping[str, Record[State] | GlowplugError]


def observe(ctx: Context, settings: CatalogSettings) -> Snapshot:
    # Records come before registries: a write from an older answer than the record's then meets a Conflict.
    stored = records.read_all(ctx)
    unread: list[Outcome] = []
    catalogs = _catalogs(ctx, settings, unread)
    wishes = list(sources.wishes(settings, catalogs or ()))
    running = _running(ctx, settings, stored, unread)
    seen: dict[str, Seen] = {}
    blocked = {}
    for wish in wishes:
        try:
            found = _seen(ctx, wish, stored, seen)
        except GlowplugError as error:
            blocked[subject(wish.name)] = None if isinstance(error, LeftAlone) else wish.catalog, error
            continue
        if running is not None or not wish.source.by_job:
            seen[wish.name] = replace(found, running=(running or {}).get(job.job_name(wish.name)))

    names = {record_name(wish.name) for wish in wishes}
    others = [record for name, record in sorted(stored.items()) if name not in names]
    unread += [from_error(records.NAME, error) for error in others if isinstance(error, GlowplugError)]
    unasked = [record for record in others if isinstance(record, Record)]
    # If the Catalogs could not be read, any of them may still be there.
    unknown = [record.value.name for record in unasked if catalogs is None and record.value.source.owner]
    with_jobs = {job.job_name(name) for name in (*unknown, *(w.name for w in wishes if w.source.by_job))}
    readable = (record for record in stored.values() if isinstance(record, Record))
    return Snapshot(
        namespace=ctx.namespace,
        settings=settings,
        common=ctx.common,
        trash=TRASH.read(ctx, TRASH_NAME),
        catalogs=each(lambda one: _with_news(ctx, one, unread), seen.values()),
        removed=[record for record in unasked if record.value.name not in unknown],
        dropped={} if settings.objects else sources.owners(ctx, readable),
        strays=[found.job for name, found in (running or {}).items() if name not in with_jobs],
        blocked=blocked,
        unread=sorted(unread, key=str),
        user=pods.user_id(ctx) if with_jobs else None,
        paused=ctx.paused,
        brief=ctx.mode is Mode.QUICK,
        now=ctx.clock(),
    )


def leftover_jobs(ctx: Context) -> list[Job]:
    """The right to see Jobs may have gone with the setting. They then end by their own deadline."""
    try:
        return jobs.read_jobs(ctx, records.NAME, ctx.namespace)
    except Forbidden:
        return []


def _catalogs(ctx: Context, settings: CatalogSettings, unread: list[Outcome]) -> list[Catalog] | None:
    try:
        return sources.read_catalogs(ctx) if settings.objects else []
    except GlowplugError as error:
        unread.append(from_error("Catalog objects", error))
        return None


def _seen(ctx: Context, wish: Wish, stored: _Records, seen: Mapping[str, Seen]) -> Seen:
    if isinstance(wish.fault, LeftAlone):
        raise wish.fault
    if wish.name in seen:
        message = f"catalogs.images has an entry {wish.name!r} too, and that one is unpacked"
        raise GlowplugError(message, reason="NameTaken", fix="Rename the entry or the Catalog.")
    name = record_name(wish.name)
    record = stored.get(name) or CATALOG.read(ctx, name)  # Reading by name finds a foreign object in the way.
    if isinstance(record, GlowplugError):
        raise record
    found = Seen(wish.name, wish.source, record, wish.catalog, wish.fault or "")
    return replace(found, job_refusal=_job_refusal(ctx, wish.name), is_refused=_is_refused(ctx, name))


def _job_refusal(ctx: Context, catalog: str) -> GlowplugError | None:
    name = job.job_name(catalog)
    return next((error for create, error in jobs.refused_creates(ctx) if create.target.name == name), None)


def _is_refused(ctx: Context, record: str) -> bool:
    refused = ctx.memo.setdefault("refused", set())
    for action, error in ctx.failed_actions:
        if not isinstance(error, Unavailable) and isinstance(action, Save | Unpack):
            refused.add(action.record.name)
    return record in refused


def _with_news(ctx: Context, seen: Seen, unread: list[Outcome]) -> Seen:
    if not ctx.pending:
        return seen
    state, is_tick = seen.record.value, Tick() in ctx.pending
    if is_tick and state.content:
        try:
            sizes = open_store(state.content.folder, ctx.deadline).sizes().values()
            seen = replace(
                seen, is_lost=len(sizes) < state.content.stored[0] or sum(sizes) < state.content.stored[1]
            )
        except GlowplugError as error:
            unread.append(from_error(seen.subject, error))
    if seen.resolved:
        return seen
    ref = ImageRef.parse(seen.source.ref)
    pushes = [trigger for trigger in ctx.pending if isinstance(trigger, Push) and is_about(trigger, ref)]
    if seen.source.by_job:
        return replace(seen, push=max(pushes, key=lambda push: push.received, default=None))
    if not (is_tick or pushes or seen.source != state.source or not (state.wanted or state.failure)):
        return seen
    try:
        return replace(seen, resolved=sources.resolve(ctx, seen.source))
    except GlowplugError as error:
        return replace(seen, resolved=error)


def _running(
    ctx: Context, settings: CatalogSettings, stored: _Records, unread: list[Outcome]
) -> dict[str, Running] | None:
    """By the Job's name, or None if they cannot be read."""
    try:
        if not settings.runs_jobs:
            had_jobs = any(isinstance(r, Record) and r.value.source.by_job for r in stored.values())
            return {found.target.name: Running(found) for found in leftover_jobs(ctx)} if had_jobs else {}
        found = jobs.read_jobs(ctx, records.NAME, ctx.namespace)
        by_job = jobs.read_pods(ctx, records.NAME, ctx.namespace) if found else {}
        return {one.target.name: _run_of(ctx, one, by_job.get(one.target.uid, [])) for one in found}
    except GlowplugError as error:
        unread.append(from_error("Jobs", error))
        return None


def _run_of(ctx: Context, found: Job, its_pods: list[Pod]) -> Running:
    if not its_pods:
        return Running(found, refusal=jobs.read_refusals(ctx, ctx.namespace).get(found.target.uid, ""))
    pod = its_pods[-1]
    return Running(found, pod, log=_log(ctx, pod) if job.has_failed(pod) else "")


def _log(ctx: Context, pod: Pod) -> str:
    culprit = next((container.name for container in pod.containers if container.exit_code), job.CONTAINER)
    try:
        return ctx.cluster.log(ctx.namespace, pod.target.name, culprit, _LOG_LINES)[-_LOG_LENGTH:].strip()
    except GlowplugError as error:  # The node of a pod in an unknown phase seldom answers.
        return f"(its log cannot be read: {error})"
