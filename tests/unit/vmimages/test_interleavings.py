"""Invocations that race, stall and die between any two calls, against a model that counts the builds."""

import os
import random
from contextlib import suppress

import pytest

from glowplug.cluster.errors import ClusterUnavailable, Conflict
from glowplug.cluster.kinds import JOB, POD
from glowplug.errors import Unavailable
from tests.unit.vmimages.model import KEY, Model

SEEDS = range(int(os.environ.get("SEEDS", 12)))
THEIRS = "ami-theirs"


class Storm:
    def __init__(self, seed, *meddling):
        self.random, self.model = random.Random(seed), Model(tries=100)
        self.model.cloud.add(THEIRS)
        self.model.api.before_read = self._between_reads
        self.meddling = meddling
        self.under_way, self.stalled = [], []  # Each entry: the writes that a step has yet to make.
        self.allowed = 1  # Builds that the user's doings and the failures so far account for.
        self.cleared, self.depth = set(), 0

    def blow(self, turns=150):
        for _ in range(turns):
            self.turn()
        self.model.api.before_read = lambda kind: None
        self.model.api.now += 3600
        self.model.settle()
        for actions in [*self.under_way, *self.stalled]:  # The slowest arrive after all is over.
            with suppress(Conflict):
                for action in actions:
                    action.run(self.model.ctx)
            self.model.make_pods()
            self.check()
        self.model.settle()
        self.check()
        return self.model

    def turn(self):
        moves = [self.invoke] * 3 * (self.depth < 2) + [self.write] * 6 + [self.work, self.work, self.wake]
        meddles = self.meddling and self.random.random() < 0.06
        self.random.choice(self.meddling)(self) if meddles else self.random.choice(moves)()
        self.check()

    def check(self):
        model = self.model
        numbers = [job["metadata"]["annotations"]["glowplug.dev/run"] for job in model.started]
        assert len(numbers) == len(set(numbers)), "one claim ran two Jobs"
        assert len(model.running()) <= 1, "two Jobs at once"
        deletions = len(model.started) - model.builds
        assert model.builds <= self.allowed + deletions, "a build that nothing called for"
        assert model.values.get(KEY) not in self.cleared, "a cleared id came back"
        assert THEIRS in model.cloud, "the user's image was deleted"

    def invoke(self):
        self.depth += 1
        with suppress(Unavailable):
            self.under_way += [list(step.actions) for step in self.model.plan().steps]
        self.depth -= 1

    def write(self):
        if not self.under_way:
            return
        actions, fate = self.under_way.pop(self.random.randrange(len(self.under_way))), self.random.random()
        if fate < 0.2:
            self.stalled.append(actions)
        elif fate > 0.3:  # Else it is killed.
            with suppress(Conflict, Unavailable):
                actions[0].run(self.model.ctx)
                if fate > 0.9:  # The reply is lost, and the write is sent again, perhaps much later.
                    self.stalled.append(actions)
                elif actions[1:]:
                    self.under_way.append(actions[1:])

    def wake(self):
        if self.stalled and self.random.random() < 0.5:
            self.under_way.append(self.stalled.pop(self.random.randrange(len(self.stalled))))

    def work(self):
        self.model.api.now += 100
        if self.model.running() and self.random.random() < 0.5:
            self.model.succeed()
        self.model.make_pods()

    def _between_reads(self, kind):
        luck = self.random.random()
        if luck < 0.005:
            raise ClusterUnavailable("a read failed")
        if luck < 0.015 and self.depth < 2:  # A long stall, in which another invocation does all it can.
            self.depth += 2
            with suppress(Unavailable, Conflict):
                self.model.settle()
            self.depth -= 2
        elif luck < 0.2 and self.depth < 3:
            self.turn()

    def break_job(self):
        if self.model.running():
            self.allowed += 1
            building = self.model.running()[0]["metadata"]["name"].startswith("creation")
            self.model.hang() if building and self.random.random() < 0.5 else self.model.fail()

    def change_mind(self):
        self.model.configure(
            tries=100, state="absent" if self.model.settings.state == "present" else "present"
        )

    def clear_key(self):
        if any(image.offered and image.id == self.model.values.get(KEY) for image in self.model.state.images):
            self.cleared.add(self.model.values[KEY])
            self.allowed += 1
            self.model.set(**{KEY: ""})

    def supply_image(self):
        self.model.set(**{KEY: THEIRS})

    def edit_settings(self):
        self.model.set(OTHER=str(self.random.random()))


@pytest.mark.parametrize("seed", SEEDS)
def test_one_image_is_built_and_its_id_arrives(seed):
    model = Storm(seed, Storm.edit_settings).blow()
    assert model.builds == 1
    assert model.cloud == {THEIRS, model.values[KEY]}
    assert not model.api.all(JOB) and not model.api.all(POD)


@pytest.mark.parametrize("seed", SEEDS)
def test_no_image_is_ever_lost_track_of(seed):
    meddling = [Storm.break_job, Storm.change_mind, Storm.clear_key, Storm.edit_settings] * 3
    model = Storm(seed, *meddling, Storm.supply_image).blow(300)
    assert {image.id for image in model.state.images} == model.cloud - {THEIRS}
    assert model.settings.state == "absent" or model.values[KEY] in model.cloud

    model.configure(state="absent")
    model.settle()
    assert model.cloud == {THEIRS}
    assert model.values.get(KEY, "") in ("", THEIRS)
    assert not model.api.all(JOB)


def writes(model):
    return [action for step in model.plan().steps for action in step.actions]


def test_a_cycle_survives_a_kill_after_every_single_write():
    model = Model()
    for state, images in (("present", 1), ("absent", 0)):
        model.configure(state=state)
        while (planned := writes(model)) or model.running():
            planned[0].run(model.ctx) if planned else model.succeed()
            model.make_pods()
        assert len(model.cloud) == images and model.values[KEY] == "".join(model.cloud)
    assert len(model.started) == 2


def test_a_reader_that_is_overtaken_does_not_bring_back_a_cleared_id():
    model, reads = Model(), iter(range(100))
    model.tick()
    model.succeed()
    for action in writes(model):  # The id is then in the record, and not yet in the ConfigMap.
        action.run(model.ctx)

    def overtake(kind):
        if next(reads) == 1:
            model.api.before_read = lambda kind: None
            model.tick()
            model.set(**{KEY: ""})

    model.api.before_read = overtake
    for action in writes(model):
        action.run(model.ctx)
    assert model.values[KEY] == ""


def test_a_claim_is_not_dropped_once_a_slower_invocation_has_released_its_job():
    model = Model()
    for _ in ("claim", "back up"):
        for action in writes(model):
            action.run(model.ctx)
    *save_job_uid, release = writes(model)
    for action in save_job_uid:
        action.run(model.ctx)
    model.configure(state="absent")
    drop = writes(model)
    release.run(model.ctx)
    model.make_pods()
    with pytest.raises(Conflict):
        drop[0].run(model.ctx)
    assert model.running()
