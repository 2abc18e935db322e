"""Scripts read `status --json`, so it keeps the shape in status.schema.yaml.

tests/cluster/upgrade checks the same schema in a real cluster, once all five capabilities are ready.
"""

import json
from pathlib import Path

import jsonschema
import pytest
import yaml

SCHEMA = yaml.safe_load(Path(__file__).with_name("status.schema.yaml").read_text())


def status(cluster, *flags):
    """What the command prints, once it has been checked against the schema."""
    printed = json.loads(cluster.run("status", "--json", *flags).stdout)
    jsonschema.Draft202012Validator(SCHEMA).validate(printed)
    return printed


def facts(printed, capability):
    return printed["capabilities"][capability]["items"][0]["facts"]


@pytest.mark.parametrize("che_mode", ["native", "olm"])
def test_each_capability_has_its_facts_before_any_work(cluster, che_mode):
    cluster.install(cluster.all_five(che_mode))
    printed = status(cluster)
    assert printed["ready"] is False
    assert "shop" in facts(printed, "warm")["rules"]
    assert facts(printed, "pullSecrets")["lacking"] == ["glowplug", "team"]
    assert facts(printed, "catalogs")["phase"] == "Pending"
    assert facts(printed, "vmImages")["provider"] == "aws"
    assert facts(printed, "che")["mode"] == che_mode


def test_work_adds_facts_and_outcomes(cluster):
    cluster.install(cluster.warm_only() | cluster.catalogs_only())
    cluster.run("sync")
    printed = status(cluster)
    assert printed["lastRan"]["sync"]
    assert facts(printed, "warm")["digest"].startswith("sha256:")
    assert facts(printed, "catalogs")["digest"].startswith("sha256:")
    outcomes = printed["capabilities"]["warm"]["outcomes"]
    assert [(each["state"], each["reason"]) for each in outcomes] == [("waiting", "Pulling")]


def test_it_says_which_configuration_is_in_force(cluster):
    assert status(cluster)["configuration"]["serving"] == "none"
    cluster.install({"warm": []})
    cluster.run("sync")
    assert status(cluster)["configuration"] == {"serving": "current", "error": None}
    cluster.configure("worm: []")
    configuration = status(cluster)["configuration"]
    assert configuration["serving"] == "lastValid"
    assert "worm" in configuration["error"]


def test_it_shows_a_pause_and_the_node_that_was_asked_for(cluster):
    cluster.install(cluster.warm_only())
    cluster.run("pause", "--reason", "maintenance")
    printed = status(cluster, "--node", "node-1")
    assert printed["paused"]["reason"] == "maintenance"
    assert printed["node"] == "node-1"
