"""From an image in a registry to a folder, through `glowplug catalog unpack`."""

import gzip
import hashlib
import json
import subprocess
import sys
import tarfile

import pytest
import zstandard
from click.testing import CliRunner

from glowplug.capabilities.catalogs.unpacking import files, limits
from glowplug.capabilities.catalogs.unpacking.from_pod import verified
from glowplug.cli import main
from glowplug.errors import Unavailable
from tests.support.catalogs import LABEL, as_json, as_yaml, objects_in, package
from tests.support.registries import Link, StubRegistry, archive, digest_of, layer
from tests.support.samples import sample


def one(name):
    return json.dumps({"schema": "s", "name": name})


@pytest.fixture(scope="module")
def stub():
    with StubRegistry() as registry:
        yield registry


@pytest.fixture(params=["batched", "streamed"])
def either_size(request, monkeypatch):
    """Large files go to the store at once, and small ones later."""
    if request.param == "streamed":
        monkeypatch.setattr(files, "_SMALL_FILE_BYTES", 0)


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def run(stub, out):
    def run(*layers, options=(), **image):
        stub.push(
            "catalog:v1", *(each if isinstance(each, bytes) else layer(each) for each in layers), **image
        )
        return unpack(stub, out, *options)

    return run


def unpack(stub, out, *options):
    arguments = ["catalog", "unpack", f"{stub.host}/catalog:v1", str(out), *options]
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def names(result, out):
    assert result.exit_code == 0, result.output
    return [each["name"] for each in objects_in(out)]


def stored(out):
    return sorted(
        str(path.relative_to(out / "files")) for path in (out / "files").rglob("*") if path.is_file()
    )


def test_unpacking_json_imports_only_what_it_needs(stub, out):
    stub.push("catalog:v1", layer({"configs/a.json": one("a")}))
    command = [sys.executable, "-X", "importtime", "-m", "glowplug.cli", "catalog", "unpack"]
    ran = subprocess.run(
        [*command, f"{stub.host}/catalog:v1", out], capture_output=True, text=True, check=True
    )
    imported = {line.split()[-1] for line in ran.stderr.splitlines()}
    assert "msgspec" in imported
    assert not imported & {"pydantic", "rich", "yaml", "pathspec", "glowplug.manager", "glowplug.reconcile"}


def test_files_all_json_and_the_digest(run, stub, out):
    content = {
        "configs/b.yaml": as_yaml(package("b")),
        "./configs/a/catalog": as_json(package("a")),
        "bin/opm": "x",
    }
    result = run(content)

    digest = stub.tags["catalog"]["v1"]
    assert "2 packages, 2 bundles" in result.output
    assert digest in result.output
    assert objects_in(out) == package("a") + package("b")
    assert stored(out) == ["a/catalog", "b.yaml"]
    assert (out / "files/b.yaml").read_text() == content["configs/b.yaml"]
    about = json.loads((out / "about.json").read_text())
    assert (about["format"], about["image"], about["objects"]) == (1, f"{stub.host}/catalog@{digest}", 6)


def sample_layer(name):
    root = sample(f"catalogs/{name}")
    return {
        f"configs/{path.relative_to(root)}": path.read_bytes() for path in root.rglob("*") if path.is_file()
    }


def test_all_json_is_catalogds_byte_for_byte(run, out):
    run(sample_layer("catalogd-test"))
    assert (out / "all.json").read_bytes() == sample("catalogs/catalogd-test/expected_all.json").read_bytes()


@pytest.mark.parametrize(("name", "count"), [("registry-mixed", 3), ("kueue", 1)])
def test_real_catalogs(run, out, name, count):
    assert f"{count} package" in run(sample_layer(name)).output
    assert stored(out) == sorted(path.removeprefix("configs/") for path in sample_layer(name))


def test_plain_gzip_and_zstd_layers_in_several_frames(run, out):
    a, b, c = (archive({f"configs/{name}": one(name)}) for name in "abc")
    zstd = zstandard.ZstdCompressor().compress
    layers = [
        a,
        gzip.compress(b[:520]) + gzip.compress(b[520:]),
        zstd(c[:520]) + zstd(c[520:]),
        archive({}),
        b"",
    ]
    assert names(run(*layers), out) == ["a", "b", "c"]


@pytest.mark.parametrize(("options", "found"), [((), "labelled"), (("--directory", "/configs"), "usual")])
def test_the_label_names_the_directory(run, out, options, found):
    content = {"configs/a": one("usual"), "my/fbc/a": one("labelled"), "my/fbc2/a": one("neighbour")}
    assert names(run(content, labels={LABEL: "/my/fbc/"}, options=options), out) == [found]


def test_an_index_without_amd64(stub, out):
    stub.tag("catalog:v1", stub.index(stub.image([layer({"configs/a": one("a")})], platform="linux/s390x")))
    assert names(unpack(stub, out), out) == ["a"]


LOWER = {"configs/a": one("a"), "configs/d/b": one("b"), "configs/d/e/c": one("c")}


@pytest.mark.usefixtures("either_size")
@pytest.mark.parametrize(
    ("upper", "found", "paths"),
    [
        ({"configs/a": one("new")}, "new b c", "a d/b d/e/c"),
        ({"configs/.wh.a": ""}, "b c", "d/b d/e/c"),
        ({"configs/.wh.d": ""}, "a", "a"),
        ({"configs/d/e/n": one("n"), "configs/d/.wh..wh..opq": ""}, "a n", "a d/e/n"),
        ({"configs/n": one("n"), ".wh.configs": ""}, "n", "n"),
        ({"configs/d": one("file")}, "a file", "a d"),
        ({"configs/a/n": one("n"), "configs/d": None}, "n b c", "a/n d/b d/e/c"),
        ({"configs/z": Link("d/../a"), "configs/y": Link("/configs/z")}, "a b c a a", "a d/b d/e/c y z"),
        ({"configs/z": Link("d/e")}, "a b c c", "a d/b d/e/c z/c"),
        ({"configs/z": Link("configs/a", hard=True), "configs/a": one("new")}, "new b c a", "a d/b d/e/c z"),
        (
            {"configs": Link("data/fbc"), "data/fbc/n": one("n"), "data/fbc/z": Link("/configs/n")},
            "n n",
            "n z",
        ),
    ],
)
def test_whiteouts_and_links(run, out, upper, found, paths):
    assert names(run(LOWER, upper), out) == found.split()
    assert stored(out) == paths.split()


@pytest.mark.parametrize(
    ("rules", "found"),
    [
        ({".indexignore": "/a\r\n# b\r\n!\r\n"}, "b c"),
        ({".indexignore": "e/"}, "a b"),
        ({".indexignore": "*\n!c"}, "c"),
        ({".indexignore": "b\nc", "d/e/.indexignore": "!c"}, "a c"),
        ({"d/.indexignore": "/c\n/b\na"}, "a c"),
        ({".indexignore": "..*", "..data": Link("/etc"), "..2024/x": "not a catalog"}, "a b c"),
    ],
)
def test_indexignore_wherever_it_stands(run, out, rules, found):
    assert names(run(LOWER, {f"configs/{path}": text for path, text in rules.items()}), out) == found.split()
    assert {"a", "d/b", "d/e/c"} < set(stored(out))


def header(name, **fields):
    info = tarfile.TarInfo(name)
    for field, value in fields.items():
        setattr(info, field, value)
    return info.tobuf()


GOOD = archive({"configs/a": one("a"), "configs/b": one("b")})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"bin/sh": "x"}, "has no directory /configs"),
        ({"configs": "a file"}, "has no directory /configs"),
        ({"configs/empty": ""}, "no catalog objects in /configs"),
        ({"configs/a": one("a"), "configs/x/b.json": "{"}, "x/b.json, line 1: not valid JSON"),
        ({"configs/../../escaped": one("a")}, "a path may not contain '..'"),
        ({"configs/a": Link("../../outside")}, "a: the link leaves the catalog's directory"),
        ({"outside": one("a"), "configs/a": Link("/outside")}, "a: the link leaves"),
        (
            {"outside": one("a"), "configs/a": Link("outside", hard=True)},
            "a: it is a hard link to no file in",
        ),
        ({"configs/a": Link("b"), "configs/b": Link("a")}, "a: the link goes in a circle"),
        ({"configs/d/up": Link("..")}, "d/up: the link goes in a circle"),
        ({"configs/a": Link("gone")}, "a: the link points to nothing"),
        ({"configs/a\nb": one("a")}, "without control characters"),
        ({"configs/" + "x" * 256: one("a")}, "the path is too long"),
        (header("configs/pipe", type=tarfile.FIFOTYPE), "pipe: it is a device or a pipe"),
        (header("configs/huge", size=5 << 30), "huge: the catalog is larger than 4 GiB"),
        (header("x", type=tarfile.GNUTYPE_LONGNAME, size=1 << 30), "a header is too long"),
        (GOOD[:520], "not a sound tar archive"),
        (GOOD[:1024] + b"!" + GOOD[1025:], "a header is damaged"),
        (gzip.compress(GOOD)[:60], "not a sound tar archive"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_image_is_refused_and_leaves_nothing(run, tmp_path, content, message):
    result = run(content)
    assert (result.exit_code, message in result.output) == (1, True), result.output
    assert not list(tmp_path.iterdir())


def test_a_write_cannot_follow_a_link(run, out, tmp_path):
    result = run({"configs/d": Link(str(tmp_path))}, {"configs/d/a": one("a")})
    assert names(result, out) == ["a"]
    assert list(tmp_path.iterdir()) == [out]


def test_links_count_towards_the_limit_on_files(run, monkeypatch):
    monkeypatch.setattr(limits, "FILES", 100)
    doubling = {f"configs/{n + 1}/{side}": Link(f"../{n}") for n in range(20) for side in "lr"}
    assert "more than 100 files" in run({"configs/0/a": one("a"), **doubling}).output


@pytest.mark.parametrize("at", [0, 30, -1])
def test_a_layer_that_was_damaged_on_its_way_is_blamed_on_the_registry(stub, out, at):
    good = bytearray(layer({"configs/a": one("a")}))
    stub.push("catalog:v1", bytes(good))
    digest = digest_of(good)
    good[at] ^= 0xFF
    stub.blobs[digest] = bytes(good)
    assert "does not match its digest" in unpack(stub, out).output
    assert not out.exists()


def test_a_folder_that_is_in_use_is_left_alone(run, out):
    out.mkdir()
    assert run({"configs/a": "{"}).exit_code == 1
    (out / "mine").touch()
    assert "is not empty" in run(LOWER).output
    assert [path.name for path in out.iterdir()] == ["mine"]


def test_a_login_from_a_docker_config(out, tmp_path):
    with StubRegistry("basic", "user:secret") as private:
        private.push("catalog:v1", layer(LOWER))
        auth = tmp_path / "config.json"
        auth.write_text(json.dumps({"auths": {private.host: {"username": "user", "password": "secret"}}}))
        assert "private or does not exist" in unpack(private, out).output
        assert names(unpack(private, out, "--auth-file", str(auth)), out) == ["a", "b", "c"]


@pytest.mark.parametrize("step", [1, 67, 68, 4096])
def test_a_pods_output_counts_only_with_its_checksum(step):
    def read(output):
        return b"".join(verified(output[at : at + step] for at in range(0, len(output), step)))

    trailer = f"{hashlib.sha256(GOOD).hexdigest()}  -\n".encode()
    assert read(GOOD + trailer) == GOOD
    for damaged in (GOOD, GOOD[512:] + trailer, GOOD + trailer[:-1]):
        with pytest.raises(Unavailable, match="checksum"):
            read(damaged)


def test_another_layer_in_place_of_the_right_one_is_blamed_on_the_registry(stub, out):
    wrong = archive({"configs/../a": one("a")})
    good = archive({"configs/a": one("a")})
    stub.push("catalog:v1", good)
    stub.blobs[digest_of(good)] = wrong
    assert "does not match its digest" in unpack(stub, out).output


@pytest.mark.parametrize("answer", [[b"<html>Sign in</html>"], [one("a").encode()], []])
def test_a_store_that_gives_back_something_else_is_not_blamed_on_the_image(
    run, either_size, monkeypatch, answer
):
    monkeypatch.setattr("glowplug.clouds.disk.DiskStore.read", lambda store, key: iter(answer))
    assert "the store did not give back" in run({"configs/a": one("a") + one("b")}).output


def test_the_label_is_named_only_if_nothing_says_where_the_catalog_is(run):
    assert f"no directory /configs, and no label {LABEL}" in run({"elsewhere/a": one("a")}).output
    assert LABEL not in run({"elsewhere/a": one("a")}, options=["--directory", "/configs"]).output


def test_an_error_passes_no_escape_code_on(run):
    assert "b 2Jc.json, line 1" in run({"configs/b\x9b2Jc.json": "{oops"}).output
