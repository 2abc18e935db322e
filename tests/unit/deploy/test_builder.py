import re
import tomllib

import pytest
from packaging import markers

from glowplug.manager.capabilities import CAPABILITIES, load
from glowplug.manager.reporter import FAILURES
from tests.sandbox.layout import CHECKOUT
from tests.support.bundles import builder, packages

LOCK = """\
# A comment==1
boto3==1.0 \\
    --hash=sha256:aa \\
    --hash=sha256:bb
    # via glowplug (pyproject.toml)
colorama==2.0 ; sys_platform == 'win32' \\
    --hash=sha256:cc
    # via pydantic
gunicorn==3.0 ; sys_platform != 'win32' \\
    --hash=sha256:dd
    # via pydantic
jmespath==4.0 \\
    --hash=sha256:ee
    # via boto3
pydantic==5.0 \\
    --hash=sha256:ff
    # via glowplug (pyproject.toml)
urllib3==6.0 \\
    --hash=sha256:00
    # via
    #   boto3
    #   pydantic
"""


@pytest.fixture
def small_lock(tmp_path, monkeypatch):
    (tmp_path / "requirements.lock").write_text(LOCK)
    monkeypatch.setattr(packages, "CHECKOUT", tmp_path)


def test_leaving_a_package_out_drops_only_what_nothing_else_needs(small_lock):
    assert [pin.name for pin in packages.locked(packages.AWS_SDK)] == [
        "colorama",
        "gunicorn",
        "pydantic",
        "urllib3",
    ]


def test_a_builder_on_windows_picks_the_packages_for_linux(small_lock, monkeypatch):
    windows = {**markers.default_environment(), "sys_platform": "win32"}
    monkeypatch.setattr(markers, "default_environment", lambda: dict(windows))
    lines = builder.cloud_run_requirements(aws_sdk=True).splitlines()
    assert lines[:2] == ["boto3==1.0 --hash=sha256:aa --hash=sha256:bb", "gunicorn==3.0 --hash=sha256:dd"]


def test_the_whole_lock_file_is_understood_and_has_every_dependency():
    text, pins = (CHECKOUT / "requirements.lock").read_text(), packages.locked(frozenset())
    assert len(pins) == len(re.findall(r"^\w", text, re.MULTILINE))
    assert sum(len(pin.hashes) for pin in pins) == text.count("--hash=")
    declared = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert {pin.name for pin in pins if "glowplug" in pin.needed_by} == {
        re.split(r"[^\w-]", d)[0] for d in declared
    }


def test_a_python_that_the_clouds_lack_is_refused(monkeypatch):
    monkeypatch.setattr(builder, "PYTHON", "3.99")
    with pytest.raises(packages.BuildError, match=r"lack cpython 3\.99.*`python`"):
        builder.check_python()


def test_a_bundle_past_the_limit_is_refused_and_not_left_behind(tmp_path, monkeypatch):
    monkeypatch.setattr(builder, "_MAX_UNZIPPED_BYTES", 1000)
    with pytest.raises(packages.BuildError, match="the limits are"):
        builder._write(tmp_path / "large.zip", {"zeros": bytes(1001)}, "/")
    assert not list(tmp_path.iterdir())


def test_an_interrupted_download_leaves_nothing_in_the_cache(tmp_path, monkeypatch):
    def half(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with pytest.raises(KeyboardInterrupt):
        packages.cached("wheels", "1", half)
    assert [
        path.name for path in packages.cached("wheels", "1", lambda f: (f / "all").touch()).iterdir()
    ] == ["all"]


def test_every_metric_in_the_source_reaches_the_clouds():
    source = "".join(path.read_text() for path in (CHECKOUT / "shared").rglob("*.py"))
    listed = [FAILURES, *(metric for name in CAPABILITIES for metric in load(name).metrics)]
    assert {metric.name for metric in listed} == set(re.findall(r'= Metric\(\s*"(\w+)"', source))
