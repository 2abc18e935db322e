"""Reads what is asked for and what there is, and puts the two together for each catalog."""

from collections.abc import Sequence

from glowplug.capabilities.catalogs import job, lookups, records, sources
from glowplug.capabilities.catalogs.actions import Unpack
from glowplug.capabilities.catalogs.objects.base import CatalogObject
from glowplug.capabilities.catalogs.objects.reading import (
    ObjectType,
    enabled_types,
    former_owners,
    owner_type,
    read_objects,
)
from glowplug.capabilities.catalogs.observe_jobs import job_refusal, read_jobs
from glowplug.capabilities.catalogs.records import TRASH, TRASH_NAME, record_name
from glowplug.capabilities.catalogs.settings import CatalogSettings
from glowplug.capabilities.catalogs.snapshot import BlockedCatalog, ObservedCatalog, ObservedJob, Snapshot
from glowplug.capabilities.catalogs.sources import DesiredCatalog, LeftAlone
from glowplug.capabilities.catalogs.state import State
from glowplug.errors import GlowplugError, Unavailable
from glowplug.reconcile import limit_ranges, pods
from glowplug.reconcile.context import Context
from glowplug.reconcile.outcome import Outcome, from_error
from glowplug.reconcile.records import Record, Save


class _RefusedRecords:
    """The names of the records whose write or unpack has been refused at any time in this invocation."""

    def __init__(self) -> None:
        self.names: set[str] = set()


def observe(ctx: Context, settings: CatalogSettings) -> Snapshot:
    return _Observer(ctx, settings).snapshot()


class _Observer:
    """A read that fails is noted in `_read_errors`, and is never taken to mean that nothing is there."""

    def __init__(self, ctx: Context, settings: CatalogSettings) -> None:
        self._ctx = ctx
        self._settings = settings
        self._read_errors: list[Outcome] = []
        self._unreadable_types: list[ObjectType] = []
        # Records are read before registries. If another invocation then saves a newer digest, our write
        # meets a Conflict, and cannot put the older digest back.
        self._records = records.read_all(ctx)
        self._objects = self._read_objects()
        self._jobs = self._read_jobs()
        self._desired = sources.desired_catalogs(settings, self._objects)

    def snapshot(self) -> Snapshot:
        ctx = self._ctx
        catalogs, blocked = self._observe_desired()
        trash = TRASH.read(ctx, TRASH_NAME)
        catalogs = lookups.look_up_all(ctx, catalogs)

        removed = []
        needed_jobs = {job.job_name(desired.name) for desired in self._desired if desired.source.by_job}
        for record in self._undesired_records():
            owner_may_still_exist = owner_type(record.value.source) in self._unreadable_types
            if owner_may_still_exist:
                needed_jobs.add(job.job_name(record.value.name))
            else:
                removed.append(record)

        jobs = self._jobs or {}
        return Snapshot(
            namespace=ctx.namespace,
            settings=self._settings,
            common=ctx.common,
            trash=trash,
            catalogs=catalogs,
            blocked=blocked,
            unavailable=[catalog for catalog in self._objects if not catalog.is_available],
            removed=removed,
            former_owners=self._former_owners(),
            orphans=[observed.job for name, observed in jobs.items() if name not in needed_jobs],
            read_errors=sorted(self._read_errors, key=str),
            user=pods.user_id(ctx) if needed_jobs else None,
            bounds=limit_ranges.read_bounds(ctx) if needed_jobs else (),
            paused=ctx.paused,
            mode=ctx.mode,
            now=ctx.clock(),
        )

    def _read_objects(self) -> list[CatalogObject]:
        objects = []
        for object_type in enabled_types(self._settings):
            try:
                objects += read_objects(self._ctx, object_type)
            except GlowplugError as error:
                self._read_errors.append(from_error(f"{object_type.KIND.name} objects", error))
                self._unreadable_types.append(object_type)
        return objects

    def _read_jobs(self) -> dict[str, ObservedJob] | None:
        try:
            return read_jobs(self._ctx, self._settings, self._records)
        except GlowplugError as error:
            self._read_errors.append(from_error("Jobs", error))
            return None

    def _observe_desired(self) -> tuple[Sequence[ObservedCatalog], Sequence[BlockedCatalog]]:
        observed = []
        blocked = []
        first_by_name: dict[str, DesiredCatalog] = {}
        for desired in self._desired:
            if isinstance(desired.error, LeftAlone):
                blocked.append(BlockedCatalog(desired.name, desired.error, owner=None))
                continue
            first = first_by_name.setdefault(desired.name, desired)
            if first is not desired:
                blocked.append(BlockedCatalog(desired.name, _name_taken(first), desired.owner))
                continue
            if desired.source.by_job and self._jobs is None:
                continue  # Nothing can be planned for it without knowing its Job.
            try:
                observed.append(self._observe_catalog(desired))
            except GlowplugError as error:
                blocked.append(BlockedCatalog(desired.name, error, desired.owner))
        return observed, blocked

    def _observe_catalog(self, desired: DesiredCatalog) -> ObservedCatalog:
        record = self._record_for(desired.name)
        job_name = job.job_name(desired.name)
        jobs = self._jobs or {}
        return ObservedCatalog(
            name=desired.name,
            source=desired.source,
            record=record,
            owner=desired.owner,
            source_error=desired.error,
            job=jobs.get(job_name),
            job_refusal=job_refusal(self._ctx, job_name),
            was_refused=record.name in _refused_records(self._ctx),
        )

    def _record_for(self, catalog: str) -> Record[State]:
        name = record_name(catalog)
        if name in self._records.unreadable:
            raise self._records.unreadable[name]
        if name in self._records.readable:
            return self._records.readable[name]
        # The records were listed by label. Reading by name also finds a foreign ConfigMap that is in the way.
        return records.read_one(self._ctx, name)

    def _undesired_records(self) -> list[Record[State]]:
        desired_names = {record_name(desired.name) for desired in self._desired}
        for name, error in self._records.unreadable.items():
            if name not in desired_names:
                self._read_errors.append(from_error(records.CAPABILITY, error))
        return [record for record in self._records.readable.values() if record.name not in desired_names]

    def _former_owners(self) -> dict[str, CatalogObject]:
        records = self._records.readable.values()
        return former_owners(self._ctx, records, still_enabled=enabled_types(self._settings))


def _refused_records(ctx: Context) -> set[str]:
    names = ctx.cache.get(_RefusedRecords).names
    for action, error in ctx.failed_actions:
        if isinstance(action, Save | Unpack) and not isinstance(error, Unavailable):
            names.add(action.record.name)
    return names


def _name_taken(first: DesiredCatalog) -> GlowplugError:
    holder = f"there is a {first.owner.KIND.name}" if first.owner else "catalogs.images has an entry"
    return GlowplugError(
        f"{holder} {first.name!r} too, and that one is unpacked",
        reason="NameTaken",
        fix="Rename one of the two.",
    )
