"""The parts of a CheCluster that concern its image puller."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from glowplug.capabilities.che.kinds import CHE_CLUSTER, FINALIZER
from glowplug.cluster.kinds import Json, ObjectRef
from glowplug.cluster.transport import FIELD_MANAGER


class CheCluster(Struct, frozen=True):
    ref: ObjectRef
    version: str

    enabled: bool
    """Whether `imagePuller.enable` is true."""

    puller_spec: Mapping[str, str]
    """`imagePuller.spec`, without its empty fields."""

    is_terminating: bool = False
    finalizers: tuple[str, ...] = ()

    finalizer_managers: frozenset[str] = frozenset()
    """Who added the puller's finalizer, according to `managedFields`."""

    @staticmethod
    def parse(body: Json) -> "CheCluster":
        metadata = body["metadata"]
        spec = body.get("spec") or {}
        components = spec.get("components") or {}
        puller = components.get("imagePuller") or {}
        puller_spec = puller.get("spec") or {}
        return CheCluster(
            ref=ObjectRef.to(CHE_CLUSTER, body),
            version=metadata["resourceVersion"],
            enabled=puller.get("enable") is True,
            puller_spec={key: value for key, value in puller_spec.items() if value},
            is_terminating="deletionTimestamp" in metadata,
            finalizers=tuple(metadata.get("finalizers") or ()),
            finalizer_managers=_finalizer_managers(metadata),
        )

    @property
    def key(self) -> str:
        return f"{self.ref.namespace}/{self.ref.name}"

    @property
    def subject(self) -> str:
        return f"checluster/{self.key}"

    @property
    def puller_name(self) -> str:
        return f"{self.ref.name}-image-puller"

    @property
    def written_images(self) -> str:
        """The image list, exactly as it is written."""
        return self.puller_spec.get("images", "")

    @property
    def pull_secrets(self) -> list[str]:
        """The Secrets that the puller's spec names, each once, as namespace/name."""
        keys = []
        for written in self.puller_spec.get("imagePullSecrets", "").split(";"):
            name = written.strip()
            key = f"{self.ref.namespace}/{name}"
            if name and key not in keys:
                keys.append(key)
        return keys

    @property
    def has_finalizer(self) -> bool:
        return FINALIZER in self.finalizers

    def has_our_finalizer(self, recorded_uids: Sequence[str] = ()) -> bool:
        """Whether it was Glowplug that added the finalizer, and not Che's operator."""
        if not self.has_finalizer:
            return False
        if self.finalizer_managers:
            return FIELD_MANAGER in self.finalizer_managers
        # Our record only shows that we were about to add it, so it counts only without `managedFields`.
        return self.ref.uid in recorded_uids


def _finalizer_managers(metadata: Json) -> frozenset[str]:
    managers = set()
    for entry in metadata.get("managedFields") or ():
        managed_metadata = entry.get("fieldsV1", {}).get("f:metadata", {})
        if f'v:"{FINALIZER}"' in managed_metadata.get("f:finalizers", {}):
            managers.add(entry.get("manager", ""))
    return frozenset(managers)
