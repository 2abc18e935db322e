"""Replays synthetic traces of pod starts through `auto`'s ranking, with room for a quarter of the bytes.

Each pod starts on a fresh node, which has what was chosen at the last full hour. The pod saves its image's
wait if that image was chosen. The yardstick is the best fixed choice for someone who knows the whole trace.
Where popularity shifts, that person may choose again at each shift.
"""

import argparse
import random
import statistics
import sys
from collections import Counter
from dataclasses import dataclass
from itertools import groupby

from glowplug.capabilities.warm.auto import ranking, usage
from glowplug.capabilities.warm.auto.demands import demands_of
from glowplug.capabilities.warm.auto.records import (
    USED,
    NamespaceWorkloads,
    Use,
    Workload,
    WorkloadImage,
    WorkloadPod,
)
from glowplug.capabilities.warm.auto.settings import AutoSettings
from glowplug.capabilities.warm.auto.workloads.templates import PodTemplate

TARGET = 0.9
HOUR = 3600
DAYS = 28
REPORTED_SEEDS = range(100, 110)
TUNING_SEEDS = range(10)
MEGABYTE = 10**6


@dataclass(frozen=True)
class Image:
    ref: str
    megabytes: int
    wait: float


@dataclass(frozen=True)
class Start:
    hour: int
    image: Image

    phase: int = 0
    """How often popularity has shifted before it."""


def _images(rng, count, median_megabytes):
    """Their registries differ in speed, so a wait does not follow from a size."""
    images = []
    for number in range(count):
        megabytes = max(round(median_megabytes * rng.lognormvariate(0, 0.8)), 5)
        images.append(Image(f"example.com/image-{number}:v1", megabytes, 1 + megabytes / rng.uniform(10, 50)))
    return images


def _by_popularity(rng, images, count, skew):
    """The first image is the most popular, by Zipf's law."""
    weights = [1 / rank**skew for rank in range(1, len(images) + 1)]
    return rng.choices(images, weights, k=count)


def _is_working_hour(hour):
    return hour // 24 % 7 < 5 and 8 <= hour % 24 < 18


def ci(rng):
    """Many short pods by day, and a few at night."""
    images = _images(rng, 80, 400)
    for hour in range(DAYS * 24):
        count = rng.randint(10, 60) if _is_working_hour(hour) else rng.randint(0, 4)
        yield from (Start(hour, image) for image in _by_popularity(rng, images, count, 1.1))


def notebooks(rng):
    """A few pods with large images, in working hours only."""
    images = _images(rng, 25, 3000)
    for hour in filter(_is_working_hour, range(DAYS * 24)):
        yield from (Start(hour, image) for image in _by_popularity(rng, images, rng.randint(0, 8), 0.9))


def batch(rng):
    """Each job starts a burst of pods at its own interval. A few run only once."""
    images = _images(rng, 60, 900)
    starts = []
    for image in images:
        interval = rng.choice([1, 6, 24, 24, 24, 168, DAYS * 24])
        pods = rng.choice([1, 2, 5, 20])
        for hour in range(rng.randrange(interval), DAYS * 24, interval):
            starts += [Start(hour, image)] * pods
    return sorted(starts, key=lambda start: start.hour)


def shift(rng):
    """As CI, but after two weeks the images' popularity is shuffled."""
    images = _images(rng, 80, 400)
    for hour in range(DAYS * 24):
        if hour == DAYS * 12:
            rng.shuffle(images)
        count = rng.randint(10, 60) if _is_working_hour(hour) else rng.randint(0, 4)
        for image in _by_popularity(rng, images, count, 1.1):
            yield Start(hour, image, phase=int(hour >= DAYS * 12))


class Auto:
    """The product's own code, from the uses to the choice."""

    def __init__(self):
        self._uses = {}

    def note(self, start, was_warm, rng):
        image = start.image
        use = self._uses.get(image, Use(PodTemplate((image.ref,))))
        seen_wait = 0 if was_warm else image.wait * rng.lognormvariate(0, 0.25)
        self._uses[image] = usage.with_start(use, start.hour * HOUR, seen_wait)

    def choose(self, hour, room):
        now = hour * HOUR
        self._uses = {image: use for image, use in self._uses.items() if not usage.is_forgotten(use, now)}
        workloads = []
        for image, use in self._uses.items():
            pod = WorkloadPod(images=(WorkloadImage(image.ref),))
            workloads.append(Workload(USED, image.ref, pods=(pod,), use=use))
        demands = demands_of(AutoSettings(), {"team": NamespaceWorkloads(tuple(workloads))}, now)
        layers = {image.ref: {image.ref: image.megabytes * MEGABYTE} for image in self._uses}
        return set(ranking.choose(demands, layers, room * MEGABYTE, free=()).chosen)


class MostRecent:
    def __init__(self):
        self._scores = Counter()

    def note(self, start, was_warm, rng):
        self._scores[start.image] = start.hour + rng.random()

    def choose(self, hour, room):
        chosen = set()
        for image, _ in self._scores.most_common():
            if image.megabytes <= room:
                room -= image.megabytes
                chosen.add(image.ref)
        return chosen


class MostFrequent(MostRecent):
    def note(self, start, was_warm, rng):
        self._scores[start.image] += 1


def _saved(policy, starts, room, rng):
    seconds = 0.0
    for hour, its_starts in groupby(starts, key=lambda start: start.hour):
        chosen = policy.choose(hour, room)
        for start in its_starts:
            was_warm = start.image.ref in chosen
            seconds += start.image.wait * was_warm
            policy.note(start, was_warm, rng)
    return seconds


def _best_in_hindsight(starts, room):
    """The knapsack problem, solved exactly for each phase."""
    seconds = 0.0
    for _, its_starts in groupby(starts, key=lambda start: start.phase):
        best = [0.0] * (room + 1)
        for image, count in Counter(start.image for start in its_starts).items():
            for free in range(room, image.megabytes - 1, -1):
                best[free] = max(best[free], best[free - image.megabytes] + count * image.wait)
        seconds += best[room]
    return seconds


def shares(trace, seed):
    """What `auto`, most-recent and most-frequent save, as shares of the best in hindsight."""
    starts = list(trace(random.Random(seed)))
    room = sum(image.megabytes for image in {start.image for start in starts}) // 4
    best = _best_in_hindsight(starts, room)
    policies = (Auto(), MostRecent(), MostFrequent())
    return [_saved(policy, starts, room, random.Random(seed)) / best for policy in policies]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tune", type=float, metavar="DAYS", help="try this half-life, on the tuning seeds")
    half_life = parser.parse_args().tune
    if half_life:
        usage.HALF_LIFE_SECONDS = half_life * 24 * HOUR

    print("| synthetic trace | `auto` | most recent | most frequent |\n|---|---|---|---|")
    is_met = True
    for trace in (ci, notebooks, batch, shift):
        columns = list(
            zip(
                *(shares(trace, seed) for seed in (TUNING_SEEDS if half_life else REPORTED_SEEDS)),
                strict=True,
            )
        )
        cells = [f"{statistics.median(each):.1%} ({min(each):.1%} to {max(each):.1%})" for each in columns]
        print(f"| {trace.__name__} | {' | '.join(cells)} |", flush=True)
        is_met &= statistics.median(columns[0]) >= TARGET
    return int(not is_met)


if __name__ == "__main__":
    sys.exit(main())
