"""Reads and saves the index. A small one is a single ConfigMap, and a large one is spread over shards."""

from collections import defaultdict
from collections.abc import Mapping

from msgspec import Struct, field
from msgspec.structs import replace

from glowplug.capabilities.warm.auto.records import NamespaceWorkloads
from glowplug.capabilities.warm.records import (
    INDEX,
    INDEX_NAME,
    INDEX_SHARD,
    WORKLOADS,
    WORKLOADS_PREFIX,
    Index,
    IndexShard,
    index_shard_name,
)
from glowplug.reconcile.actions import Action
from glowplug.reconcile.context import Context
from glowplug.reconcile.records import Record

_MOST_UNSHARDED_IMAGES = 1000  # A ConfigMap is full at about four times as many.


class StoredIndex(Struct, frozen=True):
    root: Record[Index]

    value: Index
    """The root and its shards, put together."""

    shards: Mapping[str, Record[IndexShard]] = field(default_factory=dict)

    workloads: Mapping[str, Record[NamespaceWorkloads]] = field(default_factory=dict)
    """By namespace."""

    @staticmethod
    def read(ctx: Context, has_auto: bool = False) -> "StoredIndex":
        root = INDEX.read(ctx, INDEX_NAME)
        value = root.value
        shards = {}
        if value.is_sharded:
            shards = INDEX_SHARD.read_all(ctx)
            value = _join(value, [shard.value for shard in shards.values()])

        workloads = {}
        if has_auto or value.has_workloads:
            for name, record in WORKLOADS.read_all(ctx).items():
                workloads[name.removeprefix(WORKLOADS_PREFIX)] = record
            value = _with_workloads(value, workloads)
        return StoredIndex(root, value, shards, workloads)

    @staticmethod
    def empty(namespace: str) -> "StoredIndex":
        return StoredIndex(INDEX.empty(namespace, INDEX_NAME), Index())

    def save(self, index: Index) -> list[list[Action]]:
        """The writes that store `index`, in groups that do not depend on each other.

        The first group is always the root's, and may be empty. The workloads are left to `save_workloads`.
        """
        if index == self.value:
            return [[]]
        index = replace(index, namespaces={})
        if not index.is_sharded:
            return [self.root.save(index)]

        root_writes = self.root.save(_root_part(index))
        shard_writes = self._save_shards(index)
        if not self.root.value.is_sharded:
            # Readers ignore the shards until the root points to them, so an interruption loses nothing.
            return [shard_writes + root_writes]
        return [root_writes, *([write] for write in shard_writes)]

    def save_workloads(self, index: Index) -> dict[str, list[Action]]:
        """The writes for each namespace that needs any."""
        writes = {}
        for name in {*index.namespaces, *self.workloads}:
            record = self.workloads.get(name) or WORKLOADS.empty(
                self.root.target.namespace, WORKLOADS_PREFIX + name
            )
            if actions := record.save(index.namespaces.get(name, NamespaceWorkloads())):
                writes[name] = actions
        return writes

    def _save_shards(self, index: Index) -> list[Action]:
        parts = _shard_parts(index)
        writes = []
        for name in sorted({*parts, *self.shards}):
            record = self.shards.get(name) or INDEX_SHARD.empty(self.root.target.namespace, name)
            writes += record.save(parts.get(name, IndexShard()))
        return writes


def has_outgrown_root(index: Index) -> bool:
    """Whether to start sharding. An index that shrinks again stays sharded."""
    if index.is_sharded:
        return False
    return len({*index.images, *index.postponed}) > _MOST_UNSHARDED_IMAGES


def _with_workloads(index: Index, records: Mapping[str, Record[NamespaceWorkloads]]) -> Index:
    namespaces = {name: record.value for name, record in records.items() if not record.is_damaged}
    is_whole = len(namespaces) == len(records)
    return replace(index, namespaces=namespaces, knows_all_workloads=index.knows_all_workloads and is_whole)


def _root_part(index: Index) -> Index:
    # The keys stay, since they tell a source without images from one that has not been read.
    source_keys = dict.fromkeys(index.source_images, ())
    return replace(index, images={}, source_images=dict(source_keys), postponed=(), throttled={})


def _shard_parts(index: Index) -> dict[str, IndexShard]:
    parts: dict[str, IndexShard] = defaultdict(IndexShard)
    for ref, resolved in index.images.items():
        parts[index_shard_name(ref)].images[ref] = resolved
    for subject, since in index.throttled.items():
        parts[index_shard_name(subject)].throttled[subject] = since
    for key, refs in index.source_images.items():
        for name, refs_in_shard in _by_shard(refs).items():
            parts[name].source_images[key] = tuple(refs_in_shard)
    for name, subjects in _by_shard(index.postponed).items():
        parts[name] = replace(parts[name], postponed=tuple(subjects))
    return dict(parts)


def _by_shard(refs: tuple[str, ...]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for ref in refs:
        groups[index_shard_name(ref)].append(ref)
    return groups


def _join(root: Index, shards: list[IndexShard]) -> Index:
    images = {}
    throttled = {}
    postponed: list[str] = []
    source_images: dict[str, list[str]] = {key: [] for key in root.source_images}
    for shard in shards:
        images.update(shard.images)
        throttled.update(shard.throttled)
        postponed += shard.postponed
        for key, refs in source_images.items():
            refs += shard.source_images.get(key, ())
    return replace(
        root,
        images=images,
        throttled=throttled,
        postponed=tuple(sorted(postponed)),
        source_images={key: tuple(sorted(refs)) for key, refs in source_images.items()},
    )
