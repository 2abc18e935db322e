import pytest
from hypothesis import given
from hypothesis import strategies as st

from glowplug.capabilities.warm.images.tag_patterns import MOST_LOOKS, TagHistory, after_listing, after_pushes
from glowplug.capabilities.warm.records import KnownTags
from glowplug.events.triggers import Push

NOTHING = TagHistory((), KnownTags())


class Repository(dict):
    """From tag to build time."""

    looked = 0

    def look(self, tags):
        self.looked += len(tags)
        return {tag: self[tag] for tag in tags if tag in self}

    def listed(self, memory, now):
        return after_listing(memory, sorted(self), self.look, 2, now)

    def pushed(self, memory, tag, at, received=None):
        return after_pushes(memory, [Push("a.io", "b", tag, at=at, received=received or at)], self.look, 2)


def newest(memory):
    return [pick.tag for pick in memory.picks[:2]]


@pytest.mark.parametrize(
    ("tags", "chosen"),
    [
        ({"v1.9": 0, "v1.10": 0, "v1.2": 0}, ["v1.10", "v1.9"]),
        ({"v2": 0, "v2-rc1": 0, "v2.0.1": 0}, ["v2.0.1", "v2"]),
        ({"fedcba9": 1, "0123abc": 3, "abcdef0": 2}, ["0123abc", "abcdef0"]),
        ({"v3": None, "v2": 0, "v1": 0}, ["v2", "v1"]),
        ({f"build-{n}": 0 for n in range(5000)}, ["build-4999", "build-4998"]),
        ({f"{n * 7919:06x}a": n for n in range(5000)}, []),
    ],
)
def test_the_first_listing_goes_by_build_time_then_by_version_and_never_by_hash(tags, chosen):
    repository = Repository(tags)
    assert newest(repository.listed(NOTHING, 100)) == chosen
    assert repository.looked <= MOST_LOOKS


def test_a_lost_push_of_a_fresh_build_ranks_below_fresher_ones():
    repository = Repository(old=50)
    memory = repository.listed(NOTHING, 100)
    repository.update(lost=110, second=120, third=130)
    memory = repository.pushed(repository.pushed(memory, "second", 121), "third", 131)
    assert newest(repository.listed(memory, 200)) == ["third", "second"]


def test_many_lost_pushes_are_looked_at_over_several_ticks():
    repository = Repository()
    memory = repository.listed(NOTHING, 100)
    repository.update({f"{n * 7919 % 1000:03}abcd": 101 + n for n in range(70)})
    for now in (200, 300, 400):
        memory = repository.listed(memory, now)
    assert newest(memory) == sorted(repository, key=repository.get, reverse=True)[:2]
    assert repository.looked == 70


def test_events_that_all_bear_one_old_time_rank_by_arrival():
    repository = Repository()
    memory = repository.listed(NOTHING, 100)
    for number, tag in enumerate("cab"):
        repository[tag] = 0
        memory = repository.pushed(memory, tag, 5, received=110 + number)
    assert newest(memory) == ["b", "a"]


@given(st.lists(st.integers(0, 7), max_size=20).flatmap(lambda again: st.permutations([*range(8), *again])))
def test_late_repeated_and_reordered_events_choose_the_same_tags(order):
    repository = Repository()
    memory = repository.listed(NOTHING, 100)
    repository.update({f"t{n}": 0 for n in range(8)})
    for n in order:
        memory = repository.pushed(memory, f"t{n}", 200 - n, received=300)
    assert newest(memory) == ["t0", "t1"]
    assert repository.listed(memory, 400) == memory


def test_a_bulk_import_of_old_images_settles_on_the_highest_versions():
    repository = Repository()
    memory = repository.listed(NOTHING, 100)
    repository.update({f"v{n}": 0 for n in range(100)})
    for now in range(200, 700, 100):
        memory = repository.listed(memory, now)
    assert newest(memory) == ["v99", "v98"]


def test_a_larger_keep_reaches_back_to_older_tags():
    repository = Repository({f"v{n}": 0 for n in range(20)})
    memory = after_listing(repository.listed(NOTHING, 100), list(repository), repository.look, 10, 200)
    assert [pick.tag for pick in memory.picks[:10]] == [f"v{n}" for n in range(19, 9, -1)]


def test_newer_builds_are_found_though_the_first_listing_was_never_stored():
    repository = Repository(v1=50)
    memory = TagHistory(repository.listed(NOTHING, 100).picks, KnownTags())  # Killed between the two writes.
    repository.update(v2=110, v3=120, v4=130)
    assert newest(repository.listed(repository.pushed(memory, "v2", 111), 200)) == ["v4", "v3"]


@pytest.mark.parametrize("shown", [0, 3])
def test_a_listing_that_is_cut_short_does_not_make_old_tags_pass_for_new(shown):
    repository = Repository({f"v{n}": n for n in range(1, 21)})
    memory = repository.listed(NOTHING, 100)
    memory = after_listing(memory, list(repository)[:shown], repository.look, 2, 200)
    assert newest(repository.listed(memory, 300)) == ["v20", "v19"]


def test_a_late_push_ranks_below_tags_that_the_first_listing_found_and_were_built_since():
    repository = Repository(v1=10, v2=20, v3=30)
    memory = repository.pushed(repository.listed(NOTHING, 100), "v1", 11, received=110)
    assert newest(memory) == ["v3", "v2"]
