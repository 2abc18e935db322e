"""Simulated nodes: Node objects in the real API server, whose kubelets one separate process plays."""

import contextlib
import json
import shutil
import uuid
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

from tests.sandbox.admin import Admin, ApiError
from tests.sandbox.layout import Layout
from tests.sandbox.services import Service, module
from tests.sandbox.tools import KUBERNETES
from tests.support.images import ARCH, digest_of
from tests.support.waiting import eventually

# The folder of the fleet that stands in for real nodes where those cannot run.
BUILT_IN = "fleet"
NOT_READY = "node.kubernetes.io/not-ready"


class Controls:
    """A folder through which any process tells a fleet's kubelet about its nodes: a file a fact."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.requests = folder, folder / "requests"

    def set(self, fact: str, node: str, value: str = "") -> None:
        (self.folder / f"{fact}.{node}").write_text(value)

    def get(self, fact: str, node: str) -> str | None:
        try:
            return (self.folder / f"{fact}.{node}").read_text()
        except FileNotFoundError:
            return None

    def clear(self, fact: str, node: str) -> None:
        (self.folder / f"{fact}.{node}").unlink(missing_ok=True)

    def collect(self, node: str, image: str) -> None:
        draft = self.requests / uuid.uuid4().hex
        draft.write_text(f"{node} {image}")
        draft.rename(draft.with_suffix(".new"))
        eventually(draft.with_suffix(".done").exists)

    @contextlib.contextmanager
    def paused(self, node: str) -> Iterator[None]:
        self.set("paused", node)
        try:
            yield
        finally:
            self.clear("paused", node)


class Fleet:
    def __init__(self, admin: Admin, controls: Controls, labels: dict[str, str], images: list[dict]) -> None:
        self._admin, self._controls, self.labels, self._images = admin, controls, labels, images
        self.names: list[str] = []
        self.uids: dict[str, str] = {}

    def add(self, name: str, labels=None, taints=(), ready=True, images=None, **fields) -> dict:
        """Joins a node, with the fleet's labels and `labels`. `fields` are `annotations` and `spec`."""
        node = self._create(name, labels, taints, ready, images, **fields)
        self.names.append(name)
        return eventually(lambda: usable(self._admin.get("Node", name))) if ready else node

    def grow(self, size: int) -> None:
        """Joins as many nodes as it takes to have `size`."""
        prefix = f"sim-{uuid.uuid4().hex[:4]}"
        self._populate([f"{prefix}-{n:04}" for n in range(len(self.names), size)])

    def remove(self, name: str) -> None:
        self.names.remove(name)
        self._delete(name)

    def set_ready(self, name: str, ready: bool = True) -> None:
        self._admin.patch("Node", name, {"status": {"conditions": _conditions(ready)}}, subresource="status")
        if ready:
            eventually(lambda: self._lift_eviction_taint(name))

    def hold(self, name: str) -> None:
        """Until `release`, the node's pulls hang, as they do on a silent registry."""
        self._controls.set("held", name)

    def release(self, name: str) -> None:
        self._controls.clear("held", name)

    def paused(self, name: str):
        """Within this block the node's kubelet does nothing, though the node stays Ready."""
        return self._controls.paused(name)

    def collect(self, name: str, image: str) -> None:
        """Removes `image`, under all its names, from the node's disk, as garbage collection does."""
        self._controls.collect(name, image)

    def _create(self, name, labels=None, taints=(), ready=True, images=None, annotations=None, spec=None):
        usual = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": ARCH}
        labels = {**usual, **self.labels, **(labels or {})}
        # The node controller would otherwise patch these into every node of a large fleet.
        labels |= {f"beta.kubernetes.io/{key}": labels[f"kubernetes.io/{key}"] for key in ("os", "arch")}
        annotations = {"node.alpha.kubernetes.io/ttl": "0", **(annotations or {})}
        node = {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": name, "labels": labels, "annotations": annotations},
            "spec": {"taints": list(taints), **(spec or {})},
            "status": _status(name, labels, ready, self._images if images is None else _listed(images)),
        }
        # A new value tells the kubelet that this is a new machine, with an empty disk, under an old name.
        self._controls.set("node", name, uuid.uuid4().hex)
        created = self._admin.create(node)
        self.uids[name] = created["metadata"]["uid"]
        return created

    def _lift_eviction_taint(self, name: str) -> bool:
        """Does what the node controller would do in its next round. Returns False if it lost a race."""
        node = self._admin.get("Node", name)
        taints = node["spec"].get("taints", [])
        kept = [taint for taint in taints if (taint["key"], taint["effect"]) != (NOT_READY, "NoExecute")]
        version = {"resourceVersion": node["metadata"]["resourceVersion"]}
        try:
            if kept != taints:
                self._admin.patch("Node", name, {"metadata": version, "spec": {"taints": kept}})
        except ApiError as error:
            if error.status != 409:
                raise
            return False
        return True

    def _delete(self, name: str) -> None:
        self._admin.delete("Node", name)
        self.uids.pop(name, None)
        self._controls.clear("node", name)
        self._controls.clear("held", name)

    def _populate(self, names: Sequence[str]) -> None:
        self.names += names
        _in_parallel(self._create, names)
        for name in names[-32:]:  # The controller lifts the not-ready taint in order of arrival.
            eventually(lambda name=name: usable(self._admin.get("Node", name)), timeout=600)

    def _disband(self) -> None:
        """Removes the nodes, and their pods, which the cluster itself would take a minute to collect."""
        names = set(self.names)
        _in_parallel(self._delete, names)
        pods = [pod["metadata"] for pod in self._admin.list("Pod") if pod["spec"].get("nodeName") in names]
        _in_parallel(lambda pod: self._admin.delete("Pod", pod["name"], pod["namespace"], now=True), pods)


@contextlib.contextmanager
def running(
    layout: Layout,
    names: Sequence[str],
    *,
    labels: dict[str, str] | None = None,
    images: int | Iterable[str | dict] = (),
    pull_seconds: float = 0,
    report_images: bool | None = None,
    folder: Path | None = None,
) -> Iterator[Fleet]:
    """`images` are what each node has at first: entries of node.status.images, names, or a number to invent.

    Each pull of new content takes `pull_seconds`. With `report_images`, which is the default for up to 500
    nodes, pulls show in node.status.images.
    """
    folder = folder or layout.state / f"fleet-{uuid.uuid4().hex[:8]}"
    Controls(folder).requests.mkdir(parents=True)
    report_images = len(names) <= 500 if report_images is None else report_images
    settings = json.dumps({"pull_seconds": pull_seconds, "report_images": report_images})
    kubelet = Service(layout, folder.name, module("simulated_kubelet", folder, settings))
    fleet = Fleet(Admin(layout), Controls(folder), labels or {}, _listed(images))
    try:
        fleet._populate(names)
        kubelet.wait_until((folder / "started").exists)
        yield fleet
    finally:
        kubelet.stop()
        fleet._disband()
        shutil.rmtree(folder)


def usable(node: dict | None) -> dict | None:
    """The node, once it is Ready and the controllers have noticed."""
    if is_ready(node) and all(taint["key"] != NOT_READY for taint in node["spec"].get("taints", [])):
        return node
    return None


def is_ready(node: dict | None) -> bool:
    conditions = node["status"].get("conditions", []) if node else []
    return any((condition["type"], condition["status"]) == ("Ready", "True") for condition in conditions)


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _in_parallel(action, items: Iterable) -> None:
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(action, items))


def _listed(images: int | Iterable[str | dict]) -> list[dict]:
    if isinstance(images, int):
        images = [f"registry.example.com/team/service-{n}:v1" for n in range(images)]
    return [image if isinstance(image, dict) else _invented(image) for image in images]


def _invented(name: str) -> dict:
    by_digest = [] if "@" in name else [f"{name.rpartition(':')[0]}@{digest_of(name.encode())}"]
    return {"names": [*by_digest, name], "sizeBytes": 100_000_000}


def _status(name: str, labels: dict[str, str], ready: bool, images: list[dict]) -> dict:
    capacity = {"cpu": "8", "memory": "32Gi", "ephemeral-storage": "100Gi", "pods": "110"}
    return {
        "capacity": capacity,
        "allocatable": capacity,
        "conditions": _conditions(ready),
        "addresses": [{"type": "Hostname", "address": name}],
        "images": images,
        "nodeInfo": {
            "architecture": labels["kubernetes.io/arch"],
            "operatingSystem": labels["kubernetes.io/os"],
            "osImage": "Simulated",
            "kernelVersion": "6.1.0",
            "kubeletVersion": f"v{KUBERNETES}.0",
            "containerRuntimeVersion": "containerd://1.6.20",
            "machineID": uuid.uuid4().hex,
            "systemUUID": str(uuid.uuid4()),
            "bootID": str(uuid.uuid4()),
        },
    }


def _conditions(ready: bool) -> list[dict]:
    states = [
        ("MemoryPressure", False, "KubeletHasSufficientMemory"),
        ("DiskPressure", False, "KubeletHasNoDiskPressure"),
        ("PIDPressure", False, "KubeletHasSufficientPID"),
        ("Ready", ready, "KubeletReady" if ready else "KubeletNotReady"),
    ]
    times = {"lastHeartbeatTime": now(), "lastTransitionTime": now()}
    return [{"type": kind, "status": str(state), "reason": reason, **times} for kind, state, reason in states]
