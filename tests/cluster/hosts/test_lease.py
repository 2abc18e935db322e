import pytest

from glowplug.cluster.errors import ClusterUnavailable, Conflict
from glowplug.deadline import Deadline
from glowplug.events.triggers import Requeue, Tick
from glowplug.manager import records
from glowplug.manager.lease import Lease
from glowplug.reconcile.records import Save
from tests.support.waiting import eventually
from tests.support.warm import joined


def test_a_requeue_whose_first_pass_loses_a_race_sees_the_winners_write(glowplug, shop, monkeypatch):
    save, rivals = Save.run, []

    def after_a_rival(action, ctx):
        if action.record.name.startswith("glowplug-warm-nodes") and not rivals:
            rivals.append(action)
            with glowplug.connection.open(ctx.deadline) as elsewhere:
                save(action, elsewhere)
        save(action, ctx)

    for node in shop.fleet.names:
        shop.fleet.hold(node)
    glowplug.tick()
    for node in shop.fleet.names:
        shop.fleet.release(node)
    eventually(lambda: [job["status"].get("succeeded") for job in shop.jobs()] == [1, 1])
    monkeypatch.setattr(Save, "run", after_a_rival)
    glowplug.handle(Requeue("warm", (Tick(),)))
    assert rivals and not shop.jobs()


@pytest.mark.parametrize("step", [("acquire", ()), ("release",)])
def test_triggers_outlive_a_lost_reply_to_the_write_that_takes_them(idle, monkeypatch, step):
    def call(lease, method, *arguments):
        with idle.connection.open(Deadline(30)) as ctx:
            return getattr(lease, method)(ctx, *arguments)

    def landing_unseen(*arguments):
        monkeypatch.undo()
        records.write(*arguments)
        raise Conflict("the client has repeated a write that did happen")

    holder = Lease("warm")
    assert call(holder, "acquire", ())
    assert not call(Lease("warm"), "acquire", [joined("new")])
    monkeypatch.setattr(records, "write", landing_unseen)
    call(holder, *step)
    assert set(holder.take_triggers()) == {joined("new")}


def test_a_holder_that_can_neither_keep_its_lease_nor_give_it_up_hands_it_on(glowplug, shop, monkeypatch):
    update = records.update
    calls = []

    def failing_twice(*arguments):
        calls.append(arguments)
        if len(calls) in (2, 3):
            raise ClusterUnavailable("down")
        return update(*arguments)

    monkeypatch.setattr(records, "update", failing_twice)
    glowplug.handle(Requeue("warm", (Tick(),)))
    assert len(calls) > 3 and glowplug.status()["ready"] and not shop.jobs()
    assert not glowplug.admin.list("ConfigMap", glowplug.namespace, labels="glowplug.dev/record=chain")
