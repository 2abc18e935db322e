from hypothesis import given
from hypothesis import strategies as st

from glowplug.events.triggers import Change, Push, Requeue, Tick
from glowplug.manager.active_config import ActiveConfig
from glowplug.manager.configuration import parse
from glowplug.manager.interests import may_matter
from glowplug.manager.records import CONTROL, Control
from glowplug.manager.routing import merge, route
from glowplug.reconcile.records import Record

TEXT = "warm: []\npullSecrets: {}\n"
NODE = Change("create", "", "nodes", "", "web-1")


def routed(triggers, requeues=(), stored=TEXT, active=("pullSecrets", "warm")):
    control = Record(CONTROL, CONTROL.empty("glowplug", "control").target, "1", Control(stored, active))
    work = route(ActiveConfig(parse(TEXT), None, None, control), "glowplug", triggers, requeues)
    return {each.capability: each.triggers for each in work}


def test_each_capability_gets_only_its_own_triggers_in_one_piece():
    namespace, push = Change("create", "", "namespaces", "", "shop"), Push("a.io", "b", "c")
    assert routed([NODE, namespace, push, NODE]) == {"warm": (push, NODE), "pullSecrets": (namespace,)}


def test_a_new_configuration_is_a_tick_for_all_and_for_what_has_left_it():
    everything = dict.fromkeys(["warm", "pullSecrets", "che"], (Tick(),))
    assert routed([NODE], stored="che: {}", active=("che",)) == everything


def test_a_requeue_goes_to_its_capability_if_that_is_still_on():
    assert routed([], [Requeue("warm", (NODE,)), Requeue("che", (Tick(),))]) == {"warm": (NODE,)}


def test_own_writes_and_other_peoples_config_maps_do_not_matter():
    assert may_matter(Change("update", "", "configmaps", "glowplug", "glowplug"), "glowplug")
    assert not may_matter(Change("update", "", "configmaps", "other", "glowplug"), "glowplug")
    assert not may_matter(Change("patch", "", "nodes", "", "web-1", own=True), "glowplug")


def test_a_flood_of_triggers_is_bounded_by_a_tick():
    flood = [Change("create", "", "nodes", "", f"n{n}") for n in range(1000)]
    flood += [Push("a.io", "b", f"v{n}", at=n + 1) for n in range(1000)]
    merged = merge(flood)
    assert merged[0] == Tick() and len(merged) < 500 and merged[-1].tag == "v999"


TRIGGERS = st.lists(
    st.just(Tick())
    | st.builds(Push, st.just("a.io"), st.just("b"), st.sampled_from("xyz"), at=st.integers(1, 9))
    | st.builds(Change, st.just("create"), st.just(""), st.just("nodes"), name=st.sampled_from("mn"))
)


@given(TRIGGERS, TRIGGERS)
def test_merging_again_adds_nothing_and_keeps_each_tags_latest_push(first, second):
    merged = merge([*first, *second])
    assert merge([*merged, *second]) == merged
    for push in (trigger for trigger in (*first, *second) if isinstance(trigger, Push)):
        assert any(isinstance(kept, Push) and kept.tag == push.tag and kept.at >= push.at for kept in merged)
