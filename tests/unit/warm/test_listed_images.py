import pytest

from glowplug.cluster.kinds import NODE

OTHER = f"sha256:{'0' * 64}"


def lists(model, *images):
    entries = [{"names": [model.ref(name) for name in names], "sizeBytes": 1} for names in images]
    model.api.get(NODE, "", "node")["status"]["images"] = entries


@pytest.fixture
def digest(model):
    model.configure(model.rule("web:1"))
    model.join()
    return model.push("web:1")


def test_a_node_that_lists_the_tag_with_its_digest_needs_no_job(model, digest):
    lists(model, ["other:1"], [f"web@{digest}", "web:1"])
    model.run()
    assert model.pulled == []
    assert model.rows() == {"web:1": (1, 1)}


def test_the_tag_and_the_digest_must_name_the_same_image(model, digest):
    lists(model, [f"web@{OTHER}", "web:1"], [f"web@{digest}", "web:2"])
    model.run()
    assert model.pulled == ["web:1"]


def test_a_list_from_before_the_last_pull_is_not_believed(model, digest):
    lists(model, [f"web@{digest}", "web:1"])
    model.run()
    model.push("web:1")
    model.run()
    model.registry.tags["web"]["1"] = digest
    model.run()
    assert model.pulled == ["web:1", "web:1"]
