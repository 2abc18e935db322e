"""What a list or a watch selects."""

from collections.abc import Iterable

from msgspec import Struct

from glowplug.cluster.kinds import Kind, ObjectRef


class Query(Struct, frozen=True):
    kind: Kind

    namespace: str = ""
    """Empty for all namespaces."""

    name: str = ""
    """Selects one object. An RBAC rule with `resourceNames` allows a list or a watch only with this."""

    labels: str = ""
    fields: str = ""
    metadata_only: bool = False

    @property
    def path(self) -> str:
        return self.kind.path(self.namespace)

    @property
    def parameters(self) -> dict[str, object]:
        field_selectors = []
        if self.name:
            field_selectors.append(f"metadata.name={self.name}")
        if self.fields:
            field_selectors.append(self.fields)
        return {
            "labelSelector": self.labels,
            "fieldSelector": ",".join(field_selectors),
        }

    def headers(self, listing: bool) -> dict[str, str]:
        if not self.metadata_only:
            return {}
        kind = "PartialObjectMetadataList" if listing else "PartialObjectMetadata"
        return {"Accept": f"application/json;as={kind};g=meta.k8s.io;v=v1,application/json"}

    def covers(self, target: ObjectRef) -> bool:
        """Whether the object has the right kind, namespace and name. Selectors are not looked at."""
        return (
            self.kind == target.kind
            and self.namespace in ("", target.namespace)
            and self.name in ("", target.name)
        )


def on_nodes(names: Iterable[str] | None) -> list[str]:
    """Field selectors for the pods on these nodes, or with None on any node. Each needs a list of its own."""
    if names is None:
        return ["spec.nodeName!="]
    return [f"spec.nodeName={name}" for name in names]
