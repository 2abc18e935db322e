"""What `serve --watch` makes of the lists and watch events that its Informer sees."""

from functools import partial

import pytest

from glowplug.cluster.errors import ClusterUnavailable, Expired
from glowplug.cluster.informer import Informer
from glowplug.cluster.kinds import NODE, SECRET
from glowplug.cluster.query import Query
from glowplug.cluster.watch import WatchEvent
from glowplug.hosts.changes import ObjectVersion, to_change

KUBELET = ("kubelet", "1")
GLOWPLUG = ("glowplug", "2")


def node(name="a", uid="1", version="1", ready="True", heartbeat="0", writers=(KUBELET,), **labels):
    metadata = {"name": name, "uid": uid, "resourceVersion": version, "labels": labels}
    metadata["managedFields"] = [{"manager": manager, "time": time} for manager, time in writers]
    conditions = [{"type": "Ready", "status": ready, "lastHeartbeatTime": heartbeat}]
    return {"metadata": metadata, "status": {"conditions": conditions, "images": [heartbeat]}}


class Scenario:
    """Plays the cluster and the watch for one Informer."""

    def __init__(self, query=None):
        self.query = query or Query(NODE)
        self.informer = Informer(self.query, partial(ObjectVersion.of, self.query), self._on_change)

    def listed(self, *bodies):
        self._changes = []
        self._bodies = bodies
        self.informer.relist(self)
        return self._changes

    def watched(self, event_type, body):
        self._changes = []
        self._event = WatchEvent(event_type, body)
        self.informer.watch()
        return self._changes

    def fail_watch(self, error):
        self._event = error
        with pytest.raises(type(error)):
            self.informer.watch()

    def scan(self, query, parse):
        return [parse(body) for body in self._bodies], "1"

    def watch(self, query, version):
        return self

    def __iter__(self):
        if isinstance(self._event, Exception):
            raise self._event
        yield self._event

    def _on_change(self, deltas):
        for delta in deltas:
            change = to_change(self.query, delta)
            if change:
                self._changes.append(f"{change.verb} {change.name}")


@pytest.mark.parametrize(
    ("event_type", "body", "expected"),
    [
        ("MODIFIED", {"kind": "Node", "apiVersion": "v1", **node(version="2", heartbeat="1")}, []),
        ("MODIFIED", node(version="2", ready="False"), ["update a"]),
        ("MODIFIED", node(version="2", pool="web"), ["update a"]),
        ("MODIFIED", node(version="2", pool="web", writers=[KUBELET, GLOWPLUG]), []),
        ("ADDED", node("b"), ["create b"]),
        ("ADDED", node("b", writers=[GLOWPLUG]), []),
        ("DELETED", node(version="2"), ["delete a"]),
    ],
)
def test_a_watch_reports_neither_heartbeats_nor_own_writes(event_type, body, expected):
    scenario = Scenario()
    assert scenario.listed(node()) == ["create a"]
    assert scenario.watched(event_type, body) == expected


def test_a_write_in_the_same_second_as_ours_is_not_taken_for_ours():
    scenario = Scenario()
    scenario.listed(node(writers=[KUBELET, GLOWPLUG]))
    labelled = node(version="2", pool="web", writers=[KUBELET, GLOWPLUG, ("kubectl", "2")])
    assert scenario.watched("MODIFIED", labelled) == ["update a"]


def test_a_new_list_reports_what_was_missed():
    scenario = Scenario()
    scenario.listed(node("a"), node("b"), node("c"), node("d"))
    missed = scenario.listed(node("a", heartbeat="1"), node("b", pool="web"), node("c", uid="2"), node("e"))
    assert missed == ["update b", "create c", "create e", "delete d"]


def test_where_only_metadata_is_watched_a_new_version_is_a_change():
    scenario = Scenario(Query(SECRET, metadata_only=True))
    scenario.listed(node())
    assert scenario.watched("MODIFIED", node(version="2")) == ["update a"]


@pytest.mark.parametrize(
    ("error", "needs_list"),
    [
        (ClusterUnavailable("connection reset"), False),
        (ClusterUnavailable("Timeout: Too large resource version: 9, current: 5"), True),
        (Expired("too old"), True),
    ],
)
def test_a_failed_watch_resumes_if_its_version_is_still_valid(error, needs_list):
    scenario = Scenario()
    scenario.listed(node())
    scenario.fail_watch(error)
    assert scenario.informer.needs_list == needs_list
