"""Which tags a pattern keeps, against a repository that is a dict."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from glowplug.capabilities.warm.images import tag_selection
from glowplug.capabilities.warm.images.resolver import TagDetails
from glowplug.capabilities.warm.images.tag_patterns import (
    MOST_READS,
    TagHistory,
    after_listing,
    after_pushes,
)
from glowplug.capabilities.warm.images.tag_readings import TagReadings
from glowplug.capabilities.warm.images.tag_selection import TagFilter
from glowplug.capabilities.warm.records import CandidateTag, KnownTags
from glowplug.events.triggers import Push

NOTHING = TagHistory((), KnownTags())
AMD64 = "linux/amd64"
ARM64 = "linux/arm64"
CHART = "chart"
BROKEN = "broken"
DAY = 86400


class Repository(dict):
    """From tag to its build time, CHART or BROKEN. A tag that ends in -arm64 or -windows is only for that."""

    reads = 0
    filters = (TagFilter(2, AMD64),)

    def read(self, tags):
        self.reads += len(tags)
        readings = TagReadings()
        for tag in set(tags).intersection(self):
            if self[tag] == CHART:
                readings.artifacts.add(tag)
            elif self[tag] == BROKEN:
                readings.failed.add(tag)
            else:
                platform = {"arm64": ARM64, "windows": "windows/amd64"}.get(tag.rpartition("-")[2], AMD64)
                readings.images[tag] = TagDetails(self[tag], (platform,))
        return readings

    def listed(self, history, now):
        return after_listing(history, sorted(self), self.read, self.filters, now)

    def ticks(self, history, count, start):
        for tick in range(count):
            history = self.listed(history, start + 100 * tick)
        return history

    def pushed(self, history, tag, at, received=None):
        push = Push("a.io", "b", tag, at=at, received=received or at)
        return after_pushes(history, [push], self.read, self.filters, push.received)

    def kept(self, history):
        return [candidate.tag for candidate in tag_selection.newest(history.candidates, self.filters)]


def commit(number):
    return f"{number * 7919 % 4096:03x}abcd"


def notice(history):
    return history.problem and history.problem.reason


@pytest.mark.parametrize(
    ("tags", "kept", "said"),
    [
        ({"v1.9": 0, "v1.10": 0, "v1.2": 0}, ["v1.10", "v1.9"], "OrderGuessed"),
        ({"v2": 0, "v2-rc1": 0, "v2.0.1": 0}, ["v2.0.1", "v2"], "OrderGuessed"),
        ({"fedcba9": 1, "0123abc": 3, "abcdef0": 2}, ["0123abc", "abcdef0"], None),
        ({"v3": CHART, "v2": 0, "v1": 0}, ["v2", "v1"], None),
        ({"v3": CHART}, [], "NoTagChosen"),
        ({"v3": BROKEN, "v2": 2, "v1": 1}, ["v2", "v1"], "TagsUnread"),
        ({"v1.2.0": 1, "v1.2.0-arm64": 2, "v1.2.0-windows": 3}, ["v1.2.0"], None),
        ({f"build-{n}": 0 for n in range(5000)}, ["build-4999", "build-4998"], "TagsUnread"),
        (
            {f"main-{1700000000 + n}-{commit(n)}": n + 1 for n in range(31)},
            [f"main-1700000030-{commit(30)}", f"main-1700000029-{commit(29)}"],
            "TagsUnread",
        ),
        (
            {"0.1.0": 1} | {f"1.4.{n}-{commit(n)}": n + 2 for n in range(31)},
            [f"1.4.30-{commit(30)}", f"1.4.29-{commit(29)}"],
            "TagsUnread",
        ),
    ],
)
def test_the_first_listing_reads_the_highest_names_and_goes_by_build_time(tags, kept, said):
    repository = Repository(tags)
    history = repository.listed(NOTHING, 100)
    assert repository.kept(history) == kept
    assert notice(history) == said
    assert repository.reads <= MOST_READS


def test_later_ticks_read_the_other_tags_once_each_and_then_rest():
    repository = Repository({commit(n): n + 1 for n in range(100)})
    history = repository.ticks(NOTHING, 4, start=1000)
    assert repository.kept(history) == [commit(99), commit(98)]
    assert notice(history) is None
    assert repository.listed(history, 2000) == history
    assert repository.reads == 100


def test_tags_that_fail_hide_no_other_and_are_found_once_they_answer():
    repository = Repository({f"v{n}": BROKEN for n in range(10, 50)} | {"v1": 1, "v2": 2})
    history = repository.ticks(NOTHING, 2, start=100)
    assert repository.kept(history) == ["v2", "v1"]
    repository["v20"] = 20
    assert repository.kept(repository.ticks(history, 2, start=300)) == ["v20", "v2"]


def test_a_new_tag_that_fails_hides_no_other_and_still_counts_as_new():
    repository = Repository(v1=0)
    history = repository.listed(NOTHING, 100)
    repository.update(v3=BROKEN, v2=0)
    history = repository.listed(history, 200)
    assert repository.kept(history) == ["v2", "v1"]
    assert repository.listed(history, 300) == history
    repository["v3"] = 0
    assert repository.kept(repository.listed(history, 400)) == ["v3", "v2"]


def test_each_platform_keeps_its_own_newest_tags():
    repository = Repository({"v1": 1, "v2": 2, "v1-arm64": 3, "v2-arm64": 4, "v2-windows": 5})
    repository.filters = [TagFilter(1, AMD64)]
    history = repository.listed(NOTHING, 100)
    assert repository.kept(history) == ["v2"]
    repository.filters = [TagFilter(1, AMD64), TagFilter(1, ARM64)]
    assert repository.kept(repository.listed(history, 200)) == ["v2-arm64", "v2"]


def test_a_pushed_tag_that_no_node_can_run_displaces_nothing():
    repository = Repository(v1=1, v2=2)
    history = repository.listed(NOTHING, 100)
    for number in range(10):
        repository[f"v{number}-arm64"] = 110
        history = repository.pushed(history, f"v{number}-arm64", 120)
    assert repository.kept(history) == ["v2", "v1"]


def test_excluded_tags_are_not_read_and_do_not_pass_for_new_once_they_are_allowed():
    repository = Repository({"v1-debug": 1, "v2": 2, "v3": 3, "v3-debug": 4})
    repository.filters = [TagFilter(2, AMD64, ("*-debug",))]
    history = repository.pushed(repository.listed(NOTHING, 100), "v3-debug", 110)
    assert repository.kept(history) == ["v3", "v2"]
    assert repository.reads == 2
    repository.filters = [TagFilter(2, AMD64)]
    assert repository.kept(repository.listed(history, 200)) == ["v3-debug", "v3"]


def test_the_example_in_the_manual():
    def at(hour, minute=0):
        return hour * 3600 + minute * 60

    repository = Repository({"v1.0": at(7), "v1.1": at(8), "v1.1-arm64": at(8, 5), "v1.2-rc1": at(8, 30)})
    repository.filters = [TagFilter(2, AMD64, ("*-rc*",))]
    history = repository.listed(NOTHING, at(9))
    assert repository.kept(history) == ["v1.1", "v1.0"]

    repository["v1.2"] = at(9, 55)
    history = repository.pushed(history, "v1.2", at(10))
    assert repository.kept(history) == ["v1.2", "v1.1"]

    repository["v1.0.1"] = at(10, 55)
    history = repository.listed(history, at(11, 5))
    assert repository.kept(history) == ["v1.0.1", "v1.2"]

    del repository["v1.2"]
    assert repository.kept(repository.listed(history, at(12))) == ["v1.0.1", "v1.1"]


def test_a_lost_push_of_a_fresh_build_ranks_below_fresher_ones():
    repository = Repository(old=50)
    history = repository.listed(NOTHING, 100)
    repository.update(lost=110, second=120, third=130)
    history = repository.pushed(history, "second", 121)
    history = repository.pushed(history, "third", 131)
    assert repository.kept(repository.listed(history, 200)) == ["third", "second"]


def test_a_lost_push_of_an_old_build_counts_as_the_newest():
    repository = Repository(a=50, b=60)
    history = repository.listed(NOTHING, 100)
    repository["promoted"] = 10
    assert repository.kept(repository.listed(history, 200)) == ["promoted", "b"]


@pytest.mark.parametrize(
    ("age", "kept"),
    [(10 * DAY, ["lost", "v3"]), (3601, ["lost", "v3"]), (3599, ["v3", "v2"])],
)
def test_after_weeks_of_delivered_events_a_build_is_old_once_an_hour_has_passed(age, kept):
    now = 21 * DAY
    repository = Repository(v1=50)
    history = repository.listed(NOTHING, 100)
    for tag, built in [("v2", now - 600), ("v3", now - 400)]:
        repository[tag] = built
        history = repository.pushed(history, tag, built + 10)
        assert repository.listed(history, built + 20) == history  # So the tick writes nothing.

    repository["lost"] = now - age
    assert repository.kept(repository.listed(history, now)) == kept


def test_a_known_tag_that_is_pushed_again_becomes_the_newest_only_by_its_event():
    repository = Repository(v1=10, v2=20, v3=30)
    history = repository.listed(NOTHING, 100)
    repository["v1"] = 150
    history = repository.listed(history, 200)
    assert repository.kept(history) == ["v3", "v2"]
    assert repository.kept(repository.pushed(history, "v1", 210)) == ["v1", "v3"]


def test_many_lost_pushes_are_read_over_several_ticks():
    repository = Repository()
    history = repository.listed(NOTHING, 100)
    repository.update({commit(n): 101 + n for n in range(70)})
    assert repository.kept(repository.ticks(history, 3, start=200)) == [commit(69), commit(68)]
    assert repository.reads == 70


def test_events_that_all_bear_one_old_time_rank_by_arrival():
    repository = Repository()
    history = repository.listed(NOTHING, 100)
    for number, tag in enumerate("cab"):
        repository[tag] = 0
        history = repository.pushed(history, tag, 5, received=110 + number)
    assert repository.kept(history) == ["b", "a"]


@given(st.lists(st.integers(0, 7), max_size=20).flatmap(lambda again: st.permutations([*range(8), *again])))
def test_late_repeated_and_reordered_events_choose_the_same_tags(order):
    repository = Repository()
    history = repository.listed(NOTHING, 100)
    repository.update({f"t{n}": 0 for n in range(8)})
    for n in order:
        history = repository.pushed(history, f"t{n}", 200 - n, received=300)
    assert repository.kept(history) == ["t0", "t1"]
    assert repository.listed(history, 400) == history


def test_a_bulk_import_of_old_images_settles_on_the_highest_versions():
    repository = Repository()
    history = repository.listed(NOTHING, 100)
    repository.update({f"v{n}": 0 for n in range(100)})
    assert repository.kept(repository.ticks(history, 5, start=200)) == ["v99", "v98"]


def test_a_larger_keep_reaches_back_to_older_tags():
    repository = Repository({f"v{n}": 0 for n in range(20)})
    history = repository.listed(NOTHING, 100)
    repository.filters = [TagFilter(10, AMD64)]
    assert repository.kept(repository.listed(history, 200)) == [f"v{n}" for n in range(19, 9, -1)]


def test_deleting_all_the_candidates_reaches_back_to_older_ones():
    repository = Repository({f"v{n}": n for n in range(20)})
    history = repository.listed(NOTHING, 100)
    for n in range(10, 20):
        del repository[f"v{n}"]
    assert repository.kept(repository.listed(history, 200)) == ["v9", "v8"]


def test_newer_builds_are_found_though_the_first_listing_was_never_stored():
    repository = Repository(v1=50)
    history = TagHistory(repository.listed(NOTHING, 100).candidates, KnownTags())
    repository.update(v2=110, v3=120, v4=130)
    history = repository.pushed(history, "v2", 111)
    assert repository.kept(repository.listed(history, 200)) == ["v4", "v3"]


@pytest.mark.parametrize("shown", [0, 3])
def test_a_listing_that_is_cut_short_does_not_make_old_tags_pass_for_new(shown):
    repository = Repository({f"v{n}": n for n in range(1, 21)})
    history = repository.listed(NOTHING, 100)
    history = after_listing(history, list(repository)[:shown], repository.read, repository.filters, 200)
    assert repository.kept(repository.listed(history, 300)) == ["v20", "v19"]


def test_a_late_push_ranks_below_tags_that_the_first_listing_found_and_were_built_since():
    repository = Repository(v1=10, v2=20, v3=30)
    history = repository.pushed(repository.listed(NOTHING, 100), "v1", 11, received=110)
    assert repository.kept(history) == ["v3", "v2"]


def test_tags_that_a_fast_clock_dated_do_not_outrank_later_pushes():
    repository = Repository(a=0, b=0, c=0)
    history = after_listing(NOTHING, [], repository.read, repository.filters, 4600)
    history = repository.pushed(repository.pushed(history, "a", 4601), "b", 4602)
    history = repository.pushed(history, "c", 1000)
    assert repository.kept(history) == ["c", "b"]
    assert history.known.listed_at <= 1000


def test_a_selection_of_format_1_is_corrected_by_the_next_tick():
    repository = Repository({"v1": 1, "v2": 2, "v2-arm64": 3, "v2-windows": 4})
    tags = repository.listed(NOTHING, 100).known.tags
    candidates = (CandidateTag("v2-windows", -0.001, 4), CandidateTag("v2-arm64", -0.002, 3))
    history = TagHistory(candidates, KnownTags(100, tags, keep=2))
    assert repository.kept(repository.listed(history, 200)) == ["v2", "v1"]
