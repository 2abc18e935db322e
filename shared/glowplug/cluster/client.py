"""The few verbs that Glowplug uses, on plain JSON."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic_core import from_json

from glowplug.cluster.errors import ClusterUnavailable, Expired, NotFound
from glowplug.cluster.kinds import JOB, POD, Json, Kind, ObjectRef
from glowplug.cluster.query import Query
from glowplug.cluster.transport import Transport
from glowplug.cluster.watch import Watch
from glowplug.deadline import Deadline

T = TypeVar("T")

_PAGE = 500
_SHORT_PAGES = {JOB: 100, POD: 100}  # One of these may have a hundred containers.
_LIST_ATTEMPTS = 3


@dataclass(frozen=True)
class Cluster:
    """A transport, bound to one invocation's deadline."""

    transport: Transport
    deadline: Deadline

    def get(self, kind: Kind, namespace: str, name: str) -> Json | None:
        """None only if the API server says that there is no such object."""
        try:
            return self._json("GET", kind.path(namespace, name))
        except NotFound:
            return None

    def items(self, query: Query) -> list[Json]:
        """Raises NotFound if the cluster does not serve the kind."""
        return self.scan(query, lambda item: item)[0]

    def scan(self, query: Query, parse: Callable[[Json], T]) -> tuple[list[T], str]:
        """Lists page by page, keeping only what `parse` returns. Also gives the list's resourceVersion."""
        for _ in range(_LIST_ATTEMPTS):
            try:
                return self._scan(query, parse)
            except Expired:
                continue
        raise ClusterUnavailable(f"listing {query.kind.plural} outlasted its continue token")

    def watch(self, query: Query, version: str) -> Watch:
        """The changes after `version`, which comes from `scan` or from an earlier watch."""
        return Watch(self.transport, query, version)

    def create(self, kind: Kind, body: Json, dry_run: bool = False) -> Json:
        path = kind.path(body.get("metadata", {}).get("namespace", ""))
        return self._write("POST", path, body, dryRun=dry_run and "All")

    def replace(self, kind: Kind, body: Json) -> Json:
        return self._write("PUT", _path(ObjectRef.to(kind, body)), body)

    def apply(self, kind: Kind, body: Json) -> Json:
        """Server-side apply, which takes over the fields in `body` and leaves all others."""
        path = _path(ObjectRef.to(kind, body))
        return self._write("PATCH", path, body, "application/apply-patch+yaml", force="true")

    def patch(self, target: ObjectRef, patch: Json, subresource: str = "") -> Json:
        """A JSON merge patch. A `metadata.resourceVersion` in it is a precondition."""
        return self._write("PATCH", _path(target, subresource), patch, "application/merge-patch+json")

    def delete(self, target: ObjectRef, version: str = "", propagation: str = "Background") -> Json:
        """Deletes that very object, and no successor with its name. One that is gone already is no error."""
        preconditions = {"uid": target.uid} | ({"resourceVersion": version} if version else {})
        options = {"preconditions": preconditions, "propagationPolicy": propagation}
        try:
            return self._json("DELETE", _path(target), body=options)
        except NotFound:
            return {}

    def log(self, namespace: str, pod: str, container: str, lines: int = 100) -> str:
        """The end of a container's log."""
        query = {"container": container, "tailLines": lines, "limitBytes": 1 << 20}
        path = f"/api/v1/namespaces/{namespace}/pods/{pod}/log"
        return self.transport.call("GET", path, query, {}, None, self.deadline).decode(errors="replace")

    def serves(self, kind: Kind) -> bool:
        """Whether the API has this kind. Discovery needs no right."""
        try:
            listed = self._json("GET", kind.path().removesuffix(f"/{kind.plural}"))
        except NotFound:
            return False
        return any(resource["name"] == kind.plural for resource in listed.get("resources") or ())

    def _scan(self, query: Query, parse: Callable[[Json], T]) -> tuple[list[T], str]:
        found: list[T] = []
        token = ""
        while True:
            parameters = {**query.parameters, "limit": _SHORT_PAGES.get(query.kind, _PAGE), "continue": token}
            page = self._json("GET", query.path, parameters, query.headers(listing=True))
            found.extend(map(parse, page.pop("items", None) or ()))
            token = page["metadata"].get("continue", "")
            if not token:
                return found, page["metadata"].get("resourceVersion", "")

    def _write(
        self, method: str, path: str, body: Json, media: str = "application/json", **more: Any
    ) -> Json:
        manager = self.transport.user_agent.partition("/")[0]  # So watches, too, tell a person's writes.
        return self._json(method, path, {"fieldManager": manager, **more}, {"Content-Type": media}, body)

    def _json(
        self,
        method: str,
        path: str,
        query: Mapping[str, object] | None = None,
        headers: Mapping[str, str] | None = None,
        body: Json | None = None,
    ) -> Json:
        encoded = None if body is None else json.dumps(body, separators=(",", ":")).encode()
        headers = {"Content-Type": "application/json", **(headers or {})} if encoded else headers
        data = self.transport.call(method, path, query or {}, headers or {}, encoded, self.deadline)
        try:
            # Faster than json.loads, and it shares the strings that thousands of nodes repeat.
            parsed: Json = from_json(data)
        except ValueError:
            raise ClusterUnavailable(f"the answer to {method} {path} is not JSON") from None
        return parsed


def _path(target: ObjectRef, subresource: str = "") -> str:
    return target.kind.path(target.namespace, target.name, subresource)
