"""From one file's bytes to its lines in all.json."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from glowplug.capabilities.catalogs.query import of_package
from glowplug.capabilities.catalogs.unpacking import limits, text
from glowplug.capabilities.catalogs.unpacking.limits import BadCatalog, TooLarge
from glowplug.capabilities.catalogs.unpacking.objects import ObjectReader
from tests.support.catalogs import as_json, as_yaml, package


def lines(content, name="f", step=1 << 20):
    data = content.encode() if isinstance(content, str) else content
    chunks = [data[at : at + step] for at in range(0, len(data), step)]
    return b"".join(ObjectReader(lambda: None).lines(name, lambda: iter(chunks)))


def values(*args, **options):
    return [json.loads(line) for line in lines(*args, **options).split(b"\n")[:-1]]


@pytest.mark.parametrize(
    ("written", "served"),
    [
        ("2024-01-02", '"2024-01-02"'),
        ("2024-01-02 03:04:05.60 +01:00", '"2024-01-02 03:04:05.60 +01:00"'),
        ("1:30", '"1:30"'),
        ("0.47.0", '"0.47.0"'),
        ("1.10", "1.10"),
        ("123456789012345678901234567890", "123456789012345678901234567890"),
        ("123e4567", '"123e4567"'),
        ("[0x1f, 0755, 1_000, +5, .5, -0]", "[31,493,1000,5,0.5,0]"),
        ("[yes, No, 'yes', ~, '', !!str 5, !!int '5', =, -]", '[true,false,"yes",null,"","5",5,"=","-"]'),
        ("{on: 1, 2: b, 2024-01-02: c}", '{"2":"b","2024-01-02":"c","on":1}'),
        ("[&a {x: 1, z: 1}, {z: 2, <<: *a}]", '[{"x":1,"z":1},{"x":1,"z":2}]'),
        ("|\n  <é> &\n  2", '"<é> &\\n2\\n"'),
        ("!!python/name:os.system x", '"x"'),
    ],
)
def test_yaml_values(written, served):
    assert lines(f"schema: s\nv: {written}\n").decode() == f'{{"schema":"s","v":{served}}}\n'


@pytest.mark.parametrize("value", ["1.10", "1e400", "0.1234567890123456789012", "1" * 30, '"\\ud800"'])
def test_json_values_are_unchanged(value):
    # The last object of a file is read another way than those before it.
    assert lines(f'{{"v": {value}, "schema": "s"}}\n' * 2).decode() == f'{{"schema":"s","v":{value}}}\n' * 2


@pytest.mark.parametrize("write", [as_json, as_yaml])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_files_as_windows_saves_them(write, encoding):
    assert values(write(package("é")).replace("\n", "\r\n").encode(encoding)) == package("é")


@pytest.mark.parametrize(
    ("content", "count"),
    [
        ("", 0),
        ("# nothing\n---\n---\n", 0),
        ('{"schema":"s"}{"schema":"s"} {"schema":"s"}', 3),
        ("{schema: s}", 1),
        ('{"schema": "s"}\n---\n{"schema": "s"}\n', 2),
        ("%YAML 1.1\n---\nschema: s\n...\n---\nschema: s", 2),
    ],
)
def test_the_content_tells_the_format(content, count):
    assert values(content, "catalog.yaml") == [{"schema": "s"}] * count


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=60)
@given(
    st.lists(JSON, max_size=4),
    st.integers(1, 40),
    st.booleans(),
    st.sampled_from(["", "\n"]),
    st.sampled_from([None, 0, 2]),
)
def test_json_may_be_cut_anywhere(found, step, escaped, between, indent):
    objects = [{"schema": "s", "v": value} for value in found]
    content = between.join(json.dumps(each, ensure_ascii=escaped, indent=indent) for each in objects)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text, "_FIRST_PIECE_BYTES", 4)
        assert values(content, "f.json", step) == objects


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        (
            "a.json",
            '{"schema": "s"}\n' * 900 + '{\n"schema": s}',
            "a.json, line 902: not valid JSON: expecting value",
        ),
        ("a.json", '{"schema": "s",\n', "a.json, line 2: not valid JSON: the file ends too soon"),
        ("a.json", '{"schema": "s', "a.json, line 1: not valid JSON: unterminated string"),
        ("a.json", '{"schema": "s"}\n{}\n{"schema": "s"}', "a.json, line 2: expected an object"),
        ("a.json", '{"schema": NaN}', "a.json, line 1: not valid JSON: NaN"),
        ("a.json", '[{"schema": "s"}]', "a.json, line 1: expected an object with a `schema`"),
        ("a.yaml", "schema: s\n---\nname: x", "a.yaml, line 3: expected an object with a `schema`"),
        ("a.yaml", "schema: s\n\tv: 1", "a.yaml, line 2: not valid YAML"),
        ("a.yaml", "schema: s\nv: &a [*a]", "a.yaml, line 2: *a names no anchor"),
        ("a.yaml", "schema: s\nv: .inf", "a.yaml, line 2: JSON has no number .inf"),
        ("a.yaml", "schema: s\n[a]: 1", "a.yaml, line 2: a key must be text"),
        ("a.yaml", "schema: \0", "control character"),
        ("README.md", "# Title\n\nSome words.", "README.md, line 3: expected an object"),
        ("logo.png", b"\x89PNG", "logo.png is not UTF-8 text"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_broken_file_is_named_with_the_cause(name, content, message):
    with pytest.raises(BadCatalog) as caught:
        lines(content, name, step=1000)
    assert message in str(caught.value)


LAUGHS = "schema: s\nl0: &l0 lol\n" + "".join(f"l{n + 1}: &l{n + 1} [{f'*l{n},' * 9}]\n" for n in range(30))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (LAUGHS, "aliases expand to more than 32 MiB"),
        ("v: " + "[" * 250, "nest more than 200"),
        ('{"v":' + "[" * 50_000, "nest too deeply"),
        ('{"v":"' + "x" * 200_000, "an object is larger than 64 KiB"),
        ("v: " + "x" * 200_000, "an object is larger than 64 KiB"),
    ],
    ids=range(5),
)
def test_limits(content, message, monkeypatch):
    monkeypatch.setattr(limits, "OBJECT_BYTES", 64 << 10)
    with pytest.raises(TooLarge, match=message):
        lines(content, step=10_000)


def test_one_package_is_picked_from_all_json():
    mentions = {"schema": "olm.bundle", "name": "a", "package": "b"}
    whole = lines(as_json([*package("a"), *package("ab"), mentions]))
    chunks = [whole[at : at + 7] for at in range(0, len(whole), 7)]
    assert list(map(json.loads, of_package(chunks, "a"))) == package("a")
