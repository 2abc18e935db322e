from threading import Event
from types import SimpleNamespace

import pytest

from glowplug.clouds.queues import Message
from glowplug.cluster.kinds import NODE, SECRET
from glowplug.cluster.query import Query
from glowplug.errors import Unavailable
from glowplug.events.triggers import Push, Requeue, Tick
from glowplug.hosts import subscriber as pulling
from glowplug.hosts.changes import Changes
from glowplug.hosts.instance import Instance
from glowplug.hosts.workqueue import Backlog
from tests.support import payloads as p
from tests.support.waiting import eventually


def test_waiting_work_is_merged_and_a_long_chain_holds_up_nothing():
    backlog, taken, release = Backlog(), [], Event()
    one, two = Push("h.test", "a", "1"), Push("h.test", "a", "2")
    for _ in range(500):
        for work in (Requeue("warm", (one,), 9), Requeue("warm", (two,), 3), Tick()):
            backlog.put(work)
    backlog.start(lambda work: taken.append(work) or release.wait())
    eventually(lambda: len(taken) == 2)
    backlog.put(Requeue("che", (Tick(),)))
    backlog.put(Requeue("warm", (one,)))
    eventually(lambda: len(taken) == 4)
    backlog.close()
    release.set()
    backlog.join()
    assert set(taken) == {
        Requeue("warm", (one, two), 3),
        Tick(),
        Requeue("che", (Tick(),)),
        Requeue("warm", (one,)),
    }


@pytest.mark.parametrize(("error", "again"), [(None, []), (Unavailable("down"), ["0"])])
def test_a_pulled_message_comes_again_only_if_that_may_help(dispatcher, error, again):
    dispatcher.error, stopping, settled = error, Event(), []
    messages = [Message(str(i), "", p.text(event).encode(), {}) for i, event in enumerate([p.ecr(), "{"])]

    def settle(*groups):
        settled.extend([message.id for message in group] for group in groups)
        stopping.set()

    pulling.pull(Instance({}), SimpleNamespace(receive=lambda: messages, settle=settle), Backlog(), stopping)
    assert settled == [[i for i in "01" if i not in again], again]


def node(name="a", uid="1", version="1", ready="True", beat="0", writers=(("kubelet", "1"),), **labels):
    metadata = {"name": name, "uid": uid, "resourceVersion": version, "labels": labels}
    metadata["managedFields"] = [{"manager": manager, "time": time} for manager, time in writers]
    conditions = [{"type": "Ready", "status": ready, "lastHeartbeatTime": beat}]
    return {"metadata": metadata, "status": {"conditions": conditions, "images": [beat]}}


def verbs(changes):
    return [f"{change.verb} {change.name}" for change in changes]


OURS = (("kubelet", "1"), ("glowplug", "2"))


@pytest.mark.parametrize(
    ("event", "body", "expected"),
    [
        ("MODIFIED", {"kind": "Node", "apiVersion": "v1", **node(version="2", beat="1")}, []),
        ("MODIFIED", node(ready="False"), ["update a"]),
        ("MODIFIED", node(pool="web"), ["update a"]),
        ("MODIFIED", node(pool="web", writers=OURS), []),
        ("ADDED", node("b"), ["create b"]),
        ("ADDED", node("b", writers=OURS[1:]), []),
        ("DELETED", node(), ["delete a"]),
    ],
)
def test_a_watch_reports_neither_churn_nor_own_writes(event, body, expected):
    changes = Changes(Query(NODE))
    assert verbs(changes.listed([changes.sight(node())])) == ["create a"]
    assert verbs(changes.watched(event, body)) == expected


def test_a_write_in_the_same_second_as_ours_is_not_taken_for_ours():
    changes = Changes(Query(NODE))
    changes.listed([changes.sight(node(writers=OURS))])
    assert verbs(changes.watched("MODIFIED", node(pool="web", writers=[*OURS, ("kubectl", "2")]))) == [
        "update a"
    ]


def test_a_new_list_reports_what_was_missed():
    changes = Changes(Query(NODE))
    changes.listed(changes.sight(node(name)) for name in "abcd")
    now = [node("a", beat="1"), node("b", pool="web"), node("c", uid="2"), node("e")]
    assert verbs(changes.listed(map(changes.sight, now))) == ["update b", "create c", "create e", "delete d"]


def test_where_only_metadata_is_watched_a_new_version_is_a_change():
    changes = Changes(Query(SECRET, metadata_only=True))
    changes.listed([changes.sight(node())])
    assert verbs(changes.watched("MODIFIED", node(version="2"))) == ["update a"]
