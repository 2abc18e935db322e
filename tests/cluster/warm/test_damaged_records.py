"""A record that is damaged, newer or unlabelled keeps no gate shut, and no command from working."""

from unittest import mock

import pytest
from click.testing import CliRunner

from glowplug.cli import main
from glowplug.errors import GlowplugError
from glowplug.manager.records import LEASE, PROBLEMS, name_of
from glowplug.reconcile.records import FORMAT, RECORD
from tests.support import warm
from tests.support.warm import bars, rule, taints

pytestmark = pytest.mark.xdist_group("warm-simulated")

OOPS = {"data": {"state.json": "{oops"}, "binaryData": None}


@pytest.fixture
def taint():
    return f"example.com/{warm.unique('gate')}"


@pytest.fixture
def warmed(glowplug, app, fleet, taint):
    """One node is warm, so that there is a record of every sort."""
    app.push("v1")
    fleet.join()
    glowplug.install({"warm": [rule([app.ref("v*")], fleet.selector)], "gate": {"taint": taint}}).sync()
    return glowplug


def record_names(glowplug):
    return [body["metadata"]["name"] for body in glowplug.admin.list("ConfigMap", glowplug.namespace, RECORD)]


def patch_record(glowplug, name, patch):
    return glowplug.admin.patch("ConfigMap", name, patch, glowplug.namespace)


def join_cold(fleet, taint):
    name = fleet.join(taints=[{"key": taint, "effect": "NoSchedule"}])
    fleet.hold(name)
    return name


def test_damaged_records_are_reported_kept_aside_and_rebuilt(warmed, app, fleet, taint):
    names = record_names(warmed)
    for name in names:
        patch_record(warmed, name, OOPS)
    node = join_cold(fleet, taint)

    status = warmed.status()
    assert not status["ready"]
    assert "UnreadableState" in warm.said(warmed)
    assert {warning["reason"] for warning in status["warnings"]} == {"UnreadableState"}

    warmed.advance(301)
    warmed.tick()
    assert taints(warmed, node) == []

    fleet.release(node)
    warmed.sync()
    status = warmed.status()
    assert status["ready"] and bars(warmed) == {app.ref("v1"): (2, 2)}
    assert [warning["reason"] for warning in status["warnings"]] == ["RecordWasDamaged"] * len(names)
    for name in names:
        copy = warmed.admin.get("ConfigMap", name.replace("glowplug-", "glowplug-damaged-"), warmed.namespace)
        assert copy["data"] == OOPS["data"]
    with warmed.writes() as writes:
        warmed.tick()
    assert writes == []


@pytest.mark.parametrize("record_type", [LEASE, PROBLEMS])
def test_a_tick_clears_a_damaged_record_that_it_has_no_use_for(warmed, record_type):
    record = record_type.empty(warmed.namespace, name_of(record_type, "warm"))
    warmed.admin.apply(record_type.encode(record.target, record.value) | OOPS)
    assert warm.failures(warmed.scheduled_tick()) == set()
    assert record.name not in record_names(warmed)


def test_newer_records_are_left_alone_and_the_gate_still_fails_open(warmed, fleet, taint):
    newer = {"metadata": {"annotations": {FORMAT: "99"}}}
    before = {name: patch_record(warmed, name, newer) for name in record_names(warmed)}
    node = join_cold(fleet, taint)

    warmed.advance(301)
    assert {reason for _, reason in warm.failures(warmed.tick())} == {"NewerState"}
    assert taints(warmed, node) == []
    assert not warmed.status()["ready"]
    for name, body in before.items():
        assert warmed.admin.get("ConfigMap", name, warmed.namespace) == body


@pytest.mark.parametrize("labels", [None, {RECORD: None}])
def test_records_that_lost_their_labels_get_them_back(warmed, labels):
    names = record_names(warmed)
    for name in names:
        patch_record(warmed, name, {"metadata": {"labels": labels}})
    assert warm.failures(warmed.sync(timeout=30)) == set()
    assert warmed.status()["ready"]
    assert any(name.startswith("glowplug-warm-nodes") for name in record_names(warmed))


def test_a_record_that_lost_its_labels_is_still_removed_with_its_node(warmed, fleet):
    for name in record_names(warmed):
        patch_record(warmed, name, {"metadata": {"labels": None}})
    for node in list(fleet.names):
        fleet.remove(node)
    warmed.sync(timeout=30)
    left = [body["metadata"]["name"] for body in warmed.admin.list("ConfigMap", warmed.namespace)]
    assert not [name for name in left if name.startswith("glowplug-warm-nodes")]


def test_pause_says_truly_whether_the_gates_are_open(warmed, fleet, taint):
    for name in record_names(warmed):
        patch_record(warmed, name, OOPS)
    node = join_cold(fleet, taint)
    assert "The gates are open." in warmed.cli("pause").stdout
    assert taints(warmed, node) == []

    stuck = join_cold(fleet, taint)
    refusing = mock.patch("glowplug.reconcile.actions.Patch.run", side_effect=GlowplugError("refused"))
    # The command would silence the logs of this whole process.
    with refusing, mock.patch("glowplug.logs.silence"):
        said = CliRunner().invoke(main, ["pause"], env=warmed.environ).stdout
    assert f"The gate is still shut on {stuck}." in said and "are open" not in said
