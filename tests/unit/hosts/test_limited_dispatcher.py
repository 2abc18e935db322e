"""However many events arrive at once, only a few are worked on, and none is lost."""

from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from glowplug.errors import Unavailable
from glowplug.events.triggers import Change, Push, Requeue, Tick
from glowplug.hosts import limited_dispatcher
from glowplug.hosts.limited_dispatcher import MAX_TICKS, MAX_WEBHOOKS, LimitedDispatcher
from tests.support.waiting import eventually

PUSH = Push("h.test", "a", "1")


class BusyDispatcher:
    """Every call waits for `release`, and then returns its own number."""

    def __init__(self):
        self.calls = []
        self.release = Event()
        self.error = None

    def handle(self, function, triggers, event_id, seconds):
        self.calls.append(function)
        number = len(self.calls)
        self.release.wait()
        if self.error:
            raise self.error
        return [number]


class Scenario:
    def __init__(self, pool):
        self.busy = BusyDispatcher()
        self.queued = []
        self.limited = LimitedDispatcher(self.busy, "glowplug", self.queued.append)
        self._pool = pool

    def send(self, function, *triggers):
        return self._pool.submit(self.limited.handle, function, triggers, "", None)

    def occupy(self, count, function, trigger):
        for number in range(1, count + 1):
            self.send(function, trigger)
            eventually(lambda number=number: len(self.busy.calls) == number)


@pytest.fixture
def scenario():
    with ThreadPoolExecutor(20) as pool:
        scenario = Scenario(pool)
        yield scenario
        scenario.busy.release.set()


def join_ticks(scenario, count):
    scenario.occupy(MAX_TICKS, "tick", Tick())
    ticks = [scenario.send("tick", Tick()) for _ in range(count)]
    # The first of them waits for a slot, and the others for its result.
    shared = eventually(lambda: scenario.limited._next_tick)
    eventually(lambda: len(shared._condition._waiters) == count - 1)
    return ticks


def test_ticks_that_wait_share_one_that_starts_after_them(scenario):
    ticks = join_ticks(scenario, 14)
    scenario.busy.release.set()
    assert [tick.result() for tick in ticks] == [[MAX_TICKS + 1]] * 14
    assert scenario.send("tick", Tick()).result() == [MAX_TICKS + 2]


def test_a_shared_tick_fails_for_all_its_callers(scenario):
    ticks = join_ticks(scenario, 3)
    scenario.busy.error = Unavailable("the cluster is down")
    scenario.busy.release.set()
    assert [tick.exception() for tick in ticks] == [scenario.busy.error] * 3


def test_requeued_work_and_webhooks_do_not_wait_for_ticks(scenario):
    scenario.occupy(MAX_TICKS, "tick", Tick())
    scenario.send("tick", Requeue("warm", (Tick(),)))
    scenario.send("push", PUSH)
    eventually(lambda: len(scenario.busy.calls) == MAX_TICKS + 2)


def test_webhooks_beyond_the_limit_go_to_the_queue_without_their_noise(scenario, monkeypatch):
    monkeypatch.setattr(limited_dispatcher, "WEBHOOK_WAIT_SECONDS", 0)
    scenario.occupy(MAX_WEBHOOKS, "push", PUSH)
    noise = Change("create", "", "endpoints", "shop", "web")
    assert scenario.send("push", PUSH, noise).result() == []
    assert scenario.send("audit", noise).result() == []
    assert scenario.queued == [Requeue("", (PUSH,))]
