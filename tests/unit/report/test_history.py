"""Ticks count each start once, and keep the record small."""

import random
import string

import pytest

from glowplug.capabilities.report import counting
from glowplug.capabilities.report.observe import observe
from glowplug.capabilities.report.status import summary
from glowplug.reconcile.context import Mode
from tests.support.pulled import event, present, pulled, repeated

HOUR = 3600
DAY = 24 * HOUR


def ours(message, at, **options):
    return event(message, at, "warm-auto-1-x7k2p", namespace="glowplug", container="image-0", **options)


def test_a_tick_with_nothing_new_writes_nothing(cluster):
    assert cluster.tick() == [] and cluster.api.writes == []
    cluster.record(event(pulled("a:1", 20), cluster.now))
    cluster.tick()
    cluster.tick()
    cluster.clock.sleep(2 * HOUR)
    cluster.expire_events()
    cluster.tick()
    assert len(cluster.api.writes) == 1
    assert (cluster.totals().starts, cluster.totals().seconds_waited) == (1, 20)


def test_a_repeat_is_one_more_warm_start_even_if_its_event_had_expired(cluster):
    first = event(pulled("a:1", 20), cluster.now)
    for count, pause, expires in ((1, 0, False), (3, 60, False), (4, 2 * HOUR, False), (5, 2 * HOUR, True)):
        cluster.clock.sleep(pause)
        cluster.expire_events()
        if expires:
            cluster.record(ours(present("b:1"), cluster.now))
            cluster.tick()
        cluster.record(repeated(first, count, cluster.now))
        cluster.tick()
        totals = cluster.totals()
        assert (totals.starts, totals.restarts, totals.seconds_waited) == (count, count - 1, 20)


def test_each_message_of_a_combined_event_counts(cluster):
    prefix = "(combined from similar events): "
    first = event(prefix + pulled("a:1", 20), cluster.now)
    cluster.record(first)
    cluster.tick()
    cluster.record(repeated(first, 2, cluster.now, prefix + pulled("b:1", 30)))
    cluster.tick()
    cluster.tick()
    assert {name: each.seconds_waited for name, each in cluster.totals().images.items()} == {
        "a:1": 20,
        "b:1": 30,
    }


@pytest.mark.parametrize("seed", range(9))
def test_no_crash_race_or_late_event_changes_the_count(cluster, seed, monkeypatch):
    """A plan that is never applied is a crash. One that is applied late has raced with others."""
    rng = random.Random(seed)
    overflows = seed % 3 == 0
    if overflows:
        monkeypatch.setattr(counting, "MOST_REMEMBERED", 5)
    bodies = []
    plans = []
    samples = []
    starts = 0
    for step in range(200):
        cluster.clock.sleep(rng.uniform(2, 60))
        lateness = 0 if overflows else rng.uniform(0, 600)
        if bodies and rng.random() < 0.2 and not overflows:
            body = bodies.pop(rng.randrange(len(bodies)))
            bodies.append(repeated(body, body["count"] + 1, cluster.now))
        else:
            bodies.append(event(pulled(f"app-{step}:1", 20), cluster.now - lateness))
        cluster.record(bodies[-1])
        starts += 1
        cluster.expire_events()
        plans.append(cluster.planned())
        if rng.random() < 0.5:
            samples += cluster.apply(rng.choice(plans[-4:]))
        if step % 20 == 0:
            samples += cluster.tick()
    samples += cluster.tick()

    totals = cluster.totals()
    assert (totals.starts, totals.cold_starts, totals.seconds_waited) == (
        starts,
        len(bodies),
        20 * len(bodies),
    )
    assert sum(each.value for each in samples if each.metric.name.endswith("starts_total")) == starts


def test_a_pull_of_ours_saves_time_once_and_only_on_its_node(cluster):
    cluster.record(ours(pulled("docker.io/library/a:1", 30, size=500), cluster.now))
    cluster.tick()
    cluster.clock.sleep(5 * HOUR)
    cluster.expire_events()
    cluster.record(*(event(present("a:1"), cluster.now, node=node) for node in ("other", "node", "node")))
    cluster.record(event(pulled("b:1", 12, size=70), cluster.now))
    cluster.tick()
    totals = cluster.totals()
    assert (totals.starts, totals.seconds_saved, totals.bytes_warmed, totals.bytes_pulled) == (4, 30, 500, 70)
    line = summary(observe(cluster.context(Mode.STATUS)))
    assert line == "75% of 4 starts were warm in the last day, and warming saved about 30 s"


def test_thirty_days_are_kept(cluster):
    for _ in range(40 * 4):
        cluster.clock.sleep(6 * HOUR)
        cluster.expire_events()
        cluster.record(event(pulled("a:1", 20), cluster.now))
        cluster.tick()
    periods = cluster.history().periods
    assert 30 * DAY <= cluster.now - periods[0].start <= 31 * DAY
    assert 30 * 4 <= cluster.totals().starts <= 31 * 4
    assert {period.end - period.start for period in periods if period.end > cluster.now - 2 * DAY} == {HOUR}


def test_the_record_fits_with_the_longest_names_and_the_most_events(cluster):
    rng = random.Random(0)

    def name():
        return "".join(rng.choices(string.ascii_lowercase + string.digits, k=250))

    for pause in [DAY] * 28 + [HOUR] * 72:
        cluster.clock.sleep(pause)
        cluster.api.objects = {
            key: body for key, body in cluster.api.objects.items() if key[0].name != "Event"
        }
        cluster.record(*(event(pulled(name(), 20 + number), cluster.now, name()) for number in range(21)))
        cluster.tick()
    cluster.record(*(ours(pulled(f"a:{number}", 20), cluster.now - 1) for number in range(11_000)))
    cluster.record(*(event(present("b:1"), cluster.now) for _ in range(counting.MOST_REMEMBERED)))
    cluster.clock.sleep(5)
    assert cluster.tick()
    assert not cluster.planned().steps
