"""Whenever the record or its backup is lost, no image is leaked, built twice or wrongly deleted."""

import itertools

import pytest

from glowplug.cluster.kinds import CONFIG_MAP, JOB
from tests.support.vmimages import BACKUP, RECORD
from tests.unit.vmimages.model import KEY, Model

MISHAPS = pytest.mark.parametrize("mishap", [Model.lose, Model.damage])
COPIES = pytest.mark.parametrize("name", [RECORD, BACKUP])


def single_writes(model):
    """Carries out each plan one write at a time, and lets every Job succeed. Yields before each write."""
    while True:
        actions = [action for step in model.plan().steps for action in step.actions]
        if not actions and not model.running():
            return
        if not actions:
            model.succeed()
        for action in actions:
            is_killed = yield
            if is_killed:
                break
            action.run(model.ctx)
            model.make_pods()


def cycle(model, mishap_before_write, mishap):
    """Builds an image and deletes it. The invocation is killed at the mishap. Returns whether it came."""
    writes = itertools.count()
    has_happened = False
    for state, images in (("present", 1), ("absent", 0)):
        model.configure(state=state)
        run = single_writes(model)
        is_killed = None
        while True:
            try:
                run.send(is_killed)
            except StopIteration:
                break
            is_killed = next(writes) == mishap_before_write
            if is_killed:
                mishap()
                has_happened = True
        assert len(model.cloud) == images
        assert model.values[KEY] == "".join(model.cloud)
    return has_happened


@MISHAPS
@COPIES
def test_a_mishap_before_any_write_of_a_cycle_changes_nothing(mishap, name):
    for position in itertools.count():
        model = Model()
        has_happened = cycle(model, position, lambda model=model: mishap(model, name))
        assert len(model.started) == 2
        assert not model.api.all(JOB)
        if not has_happened:
            break
    assert position > 20


@MISHAPS
def test_a_purge_still_finds_the_image(mishap):
    model = Model()
    model.settle()
    mishap(model, RECORD)
    model.settings = None
    model.with_context(purge=True)
    model.settle()
    assert not model.cloud
    assert not {RECORD, BACKUP} & {body["metadata"]["name"] for body in model.api.all(CONFIG_MAP)}


def test_a_record_from_before_there_were_backups_gets_one():
    model = Model()
    model.settle()
    model.lose(BACKUP)
    model.tick()
    model.lose(RECORD)
    model.tick()
    assert set(model.state.image_ids) == model.cloud == {model.values[KEY]}
