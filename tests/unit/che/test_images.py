import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from glowplug.capabilities.che.images import resolve, select_defaults, to_label
from glowplug.capabilities.che.settings import DEFAULT_PATTERNS
from tests.support.che import real_operator

LABEL = re.compile(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?")
LONG = "universal_developer_image_devfile_registry_image_IBZWQYJSGU3DUODBGBTDCMRZ"


def rewritten(written, **defaults):
    return resolve(written, defaults).text_replacing(written)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("che_idea_plugin_registry_image_NZSXQ5A_", "che-idea-plugin-registry-image-nzsxq5a"),
        ("_Java.11!", "java-11"),
        ("a" * 62 + "_b", "a" * 62),
        ("a" * 70, "a" * 63),
        ("two words", ""),
        ("#commented", ""),
        ("___", ""),
    ],
)
def test_names_become_labels(name, expected):
    assert to_label(name) == expected


@pytest.mark.parametrize(
    ("variable", "is_default"),
    [
        ("RELATED_IMAGE_che_theia_endpoint", True),
        ("RELATED_IMAGE_che_code_plugin_registry_image_NFXHG2LEMVZHG___", True),
        ("RELATED_IMAGE_che_idea_devfile_registry_image_NZSXQ5A_", True),
        ("RELATED_IMAGE_che_machine_exec_plugin_registry_image_", True),
        ("RELATED_IMAGE_che_machineexec_next_plugin_registry_image_", True),
        ("RELATED_IMAGE_sidecar_kubernetes_tooling_plugin_registry_image_", True),
        ("RELATED_IMAGE_sidecar_openshift_plugin_registry_image_", True),
        ("RELATED_IMAGE_universaldeveloperimage_devfile_registry_image_", True),
        ("RELATED_IMAGE_editor_definition_che_goland_server_latest_editor_injector", True),
        ("RELATED_IMAGE_sidecar_openshift_devfile_registry_image_", False),
        ("RELATED_IMAGE_universal_developer_image_plugin_registry_image_", False),
        ("RELATED_IMAGE_code_server", False),
        ("RELATED_IMAGE_che_server", False),
    ],
)
def test_the_default_patterns(variable, is_default):
    expected = {variable.removeprefix("RELATED_IMAGE_"): "a:1"} if is_default else {}
    assert select_defaults({variable: "a:1\n"}, {}, DEFAULT_PATTERNS) == expected


def test_patterns_are_anchored_and_the_configuration_wins():
    variables = {"RELATED_IMAGE_che_code": "code:1", "RELATED_IMAGE_che_idea": "idea:1"}
    assert select_defaults(variables, {}, ["che_code"]) == {}
    configured = {"che-code": "code:2", "tools": "tools:1", "RELATED_IMAGE_che_server": "server:1"}
    expected = {"che-code": "code:2", "che_idea": "idea:1", "tools": "tools:1"}
    assert select_defaults(variables, configured, DEFAULT_PATTERNS) == expected


@pytest.mark.parametrize(("year", "count"), [(2023, 10), (2026, 52)])
def test_every_default_of_a_real_operator_arrives_and_follows_an_upgrade(year, count):
    env = real_operator(year)["template"]["spec"]["containers"][0]["env"]
    variables = {each["name"]: each["value"] for each in env if each["name"].startswith("RELATED_IMAGE_")}
    defaults = select_defaults(variables, {}, DEFAULT_PATTERNS)
    written = rewritten("", **defaults)
    assert sorted(resolve(written, {}).entries.values()) == sorted(defaults.values())
    assert len(defaults) == count
    upgraded = {name: f"quay.io/che/new:{n}" for n, name in enumerate(defaults)}
    assert rewritten(written, **upgraded) == rewritten("", **upgraded)


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("", "che-code=code:2;che-idea=idea:2;"),
        (" ;\n; ", "che-code=code:2;che-idea=idea:2;"),
        ("own=own:1;che-code=code:1", "che-code=code:2;own=own:1;"),
        ("\ufeffche_code=code:1;", "che-code=code:2;"),
        ("z=z:1;\r\n a=a:1", "z=z:1;\r\n a=a:1"),
        ("z = z:1;a=a:1", "a=a:1;z=z:1;"),
        ("a_b=a:1;a-b=a:1", "a-b=a:1;"),
        ("che_code=code:1;che-code=code:1", "che-code=code:2;"),
        ("bare:1;B=b:1", "b=b:1;bare:1;"),
    ],
)
def test_the_list_is_filled_followed_and_otherwise_left(written, expected):
    assert rewritten(written, che_code="code:2", che_idea="idea:2") == expected


def test_colliding_entries_are_renamed():
    entries = resolve("A_B=one:1;a-b=two:1;a-b=three:1", {}).entries
    assert entries["a-b"] == "two:1"
    assert sorted(entries.values()) == ["one:1", "three:1", "two:1"]


def test_defaults_that_collide_each_follow_their_own_variable():
    first, second = f"{LONG}A", f"{LONG}B"
    written = rewritten("", **{first: "a:1", second: "b:1"})
    assert rewritten(written, **{first: "a:2", second: "b:2"}) == written.replace(":1", ":2")
    assert resolve(f"{second}=b:1", {first: "a:2", second: "b:2"}).images == ("docker.io/library/b:2",)
    assert "b:1" not in rewritten(written, **{second: "b:2"})


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("quay.io/team/app:1", "name=image"),
        ("=app:1", "name=image"),
        ("app=", "name=image"),
        ("a=a:1,b=b:1", "';'"),
        ("a=a:1\nb=b:1", "';'"),
        ("# old=app:1", "comment"),
        ("my app=app:1", "a name is"),
        ("app=https://quay.io/app", "scheme"),
        ("app=quay.io/app:v*", "a tag is"),
    ],
)
def test_malformed_entries_are_kept_and_explained(entry, cause):
    found = resolve(f"{entry};Good=good:1", {})
    assert found.entries == {"good": "good:1"}
    assert cause in found.malformed[0].cause
    assert found.text_replacing("") == f"good=good:1;{entry};"


names = st.builds(str.__add__, st.sampled_from(["", LONG]), st.text("aA_-. é", max_size=3))
refs = st.sampled_from(["a:1", "b:1", "quay.io/c/d", "Bad", "", "x=y"])


@given(st.lists(st.tuples(names, refs), max_size=8), st.dictionaries(names, refs, max_size=4))
def test_rewriting_settles_at_once_and_loses_nothing(entries, defaults):
    written = ";".join(f"{name}={image}" for name, image in entries)
    found = resolve(written, defaults)
    text = found.text_replacing(written)
    assert all(map(LABEL.fullmatch, found.entries))
    assert rewritten(text, **defaults) == text
    followed = set(map(to_label, defaults))
    for name, image in entries:
        assert to_label(name.strip()) in followed or f"={image};" in f"{text};"
