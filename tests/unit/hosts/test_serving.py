"""The queue and the subscriber of `serve`."""

from threading import Event
from types import SimpleNamespace

import pytest

from glowplug.clouds.queues import Message
from glowplug.errors import Unavailable
from glowplug.events.triggers import Push, Requeue, Tick
from glowplug.hosts.instance import Instance
from glowplug.hosts.subscriber import Subscriber
from glowplug.hosts.workqueue import WorkQueue
from tests.support import payloads
from tests.support.waiting import eventually

FIRST_PUSH = Push("h.test", "a", "1")
SECOND_PUSH = Push("h.test", "a", "2")


def test_waiting_work_is_merged_and_long_work_holds_up_nothing():
    queue = WorkQueue()
    taken = []
    release = Event()

    def handle(work):
        taken.append(work)
        release.wait()

    for _ in range(500):
        queue.put(Requeue("warm", (FIRST_PUSH,), idle=9))
        queue.put(Requeue("warm", (SECOND_PUSH,), idle=3))
        queue.put(Tick())
    queue.start(handle)
    eventually(lambda: len(taken) == 2)
    queue.put(Requeue("che", (Tick(),)))
    queue.put(Requeue("warm", (FIRST_PUSH,)))
    eventually(lambda: len(taken) == 4)
    queue.close()
    release.set()
    queue.join()
    assert set(taken) == {
        Requeue("warm", (FIRST_PUSH, SECOND_PUSH), idle=3),
        Tick(),
        Requeue("che", (Tick(),)),
        Requeue("warm", (FIRST_PUSH,)),
    }


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (None, {"done": ["push", "garbage"], "again": []}),
        (Unavailable("down"), {"done": ["garbage"], "again": ["push"]}),
    ],
)
def test_a_pulled_message_comes_again_only_if_that_may_help(dispatcher, error, expected):
    dispatcher.error = error
    messages = [
        Message("push", "", payloads.text(payloads.ecr()).encode(), {}),
        Message("garbage", "", b"{", {}),
    ]
    stopping = Event()
    settled = {}

    def settle(done, again):
        settled["done"] = [message.id for message in done]
        settled["again"] = [message.id for message in again]
        stopping.set()

    subscription = SimpleNamespace(receive=lambda: messages, settle=settle)
    Subscriber(Instance({}), subscription, WorkQueue()).run(stopping)
    assert settled == expected
