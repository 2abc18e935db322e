"""The zip files that the clouds run. The same sources, lock file and Python give the same bytes."""

import shutil
import sys
import tempfile
import zipfile
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import packages
from packages import AWS_SDK, CHECKOUT, GOOGLE_SDK, NOT_IN_FUNCTIONS, BuildError, Pin
from packaging.markers import Marker

PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"

# The versions of Python that both clouds offer, each with the minor version of glibc in Lambda's image.
_GLIBC_MINOR = {"3.11": 26, "3.12": 34, "3.13": 34, "3.14": 34}
_OLDEST_GLIBC_MINOR = 17
_MACHINES = {"x86_64": "x86_64", "arm64": "aarch64"}

# Where each cloud unzips a bundle.
_LAMBDA_ROOT = "/var/task"
_GOOGLE_ROOT = "/workspace"

# These are Lambda's limits. Google's are higher.
_MAX_ZIPPED_BYTES = 50_000_000
_MAX_UNZIPPED_BYTES = 250_000_000

_ZIP_MADE_ON_UNIX = 3
_ZIP_READABLE_FILE = 0o100644 << 16

Files = Mapping[str, bytes]
"""The content of each file, by its path in the bundle."""


def for_lambda(folder: Path, architecture: str) -> Path:
    """One bundle for all three functions, with every dependency in it."""
    pins, platforms = lambda_wheels(architecture)
    files = _glowplug_sources() | _read_sources(CHECKOUT / "functions", prefix="functions/")

    # This file decides how the dependencies are packed, so a change to it must invalidate the cache.
    own_source = Path(__file__).read_text("utf-8")
    dependencies_key = packages.fingerprint(packages.requirements(pins), *platforms, own_source)
    path = folder / f"lambda-{_fingerprint(files, dependencies_key)}.zip"
    if path.exists():
        return path

    def pack_dependencies(cache: Path) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            tree = Path(scratch)
            packages.unpack(pins, tree, platforms)
            _compile_and_zip(tree, _LAMBDA_ROOT, cache / "dependencies.zip")

    cache = packages.cached("lambda", dependencies_key, pack_dependencies)
    _write(path, files, _LAMBDA_ROOT, base=cache / "dependencies.zip")
    return path


def for_cloud_run(folder: Path, function: str, aws_sdk: bool) -> Path:
    """The bundle holds no dependencies. Cloud Build installs requirements.txt, and checks its hashes."""
    files = _glowplug_sources() | _read_sources(CHECKOUT / "functions" / function)
    files["requirements.txt"] = cloud_run_requirements(aws_sdk).encode()
    path = folder / f"{function}-{_fingerprint(files)}.zip"
    if not path.exists():
        _write(path, files, _GOOGLE_ROOT)
    return path


def lambda_wheels(architecture: str) -> tuple[list[Pin], list[str]]:
    """The packages for Lambda, and the platforms whose wheels it can load, best first."""
    machine = _MACHINES[architecture]
    pins = packages.locked(without=GOOGLE_SDK | NOT_IN_FUNCTIONS)

    platforms = []
    for minor in reversed(range(_OLDEST_GLIBC_MINOR, _GLIBC_MINOR[PYTHON] + 1)):
        platforms.append(f"manylinux_2_{minor}_{machine}")
    platforms.append(f"manylinux2014_{machine}")
    return _for_linux(pins, machine), platforms


def cloud_run_requirements(aws_sdk: bool) -> str:
    left_out = NOT_IN_FUNCTIONS
    if not aws_sdk:
        left_out |= AWS_SDK
    pins = packages.locked(without=left_out)
    return packages.requirements(_for_linux(pins, "x86_64"))


def check_python() -> None:
    implementation = sys.implementation.name
    if implementation == "cpython" and PYTHON in _GLIBC_MINOR:
        return
    raise BuildError(
        f"The functions run on the Python that builds them, and the clouds lack {implementation} {PYTHON}. "
        f"Set the variable `python` to CPython {', '.join(_GLIBC_MINOR)}."
    )


def _for_linux(pins: list[Pin], machine: str) -> list[Pin]:
    """Evaluates the markers for the cloud's machine. pip would evaluate them for the one that it runs on."""
    environment = {
        "os_name": "posix",
        "sys_platform": "linux",
        "platform_system": "Linux",
        "platform_machine": machine,
    }
    needed = []
    for pin in pins:
        condition = pin.marker.lstrip("; ")
        if not condition or Marker(condition).evaluate(environment):
            needed.append(replace(pin, marker=""))
    return needed


def _glowplug_sources() -> dict[str, bytes]:
    return _read_sources(CHECKOUT / "shared" / "glowplug", prefix="glowplug/")


def _read_sources(folder: Path, prefix: str = "") -> dict[str, bytes]:
    files = {}
    for name in _file_names(folder):
        if _is_source(name):
            content = (folder / name).read_bytes()
            # All sources are text, and a checkout on Windows may have changed their line ends.
            files[prefix + name] = content.replace(b"\r\n", b"\n")
    return files


def _is_source(name: str) -> bool:
    parts = name.split("/")
    is_hidden = any(part.startswith(".") for part in parts)
    return not is_hidden and "__pycache__" not in parts


def _file_names(folder: Path) -> list[str]:
    """The relative path of every file in the folder, in an order that is the same on every machine."""
    names = []
    for path in folder.rglob("*"):
        if path.is_file():
            names.append(path.relative_to(folder).as_posix())
    return sorted(names)


def _fingerprint(files: Files, *more: str) -> str:
    return packages.fingerprint(*files.keys(), *files.values(), *more)


def _write(path: Path, files: Files, root: str, base: Path | None = None) -> None:
    """Writes a bundle that holds `files` and all that is in the zip file `base`. It appears whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        tree = Path(scratch, "tree")
        for name, content in files.items():
            file = tree / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)

        draft = Path(scratch, path.name)
        if base:
            shutil.copyfile(base, draft)
        _compile_and_zip(tree, root, draft)
        _check_size(draft)
        draft.replace(path)


def _compile_and_zip(tree: Path, root: str, zip_path: Path) -> None:
    """Compiles `tree` as if it were at `root`, and adds it to the zip file."""
    # Bytecode that is checked by file time would be stale once unzipped, and a function cannot replace it.
    options = ["-q", "--invalidation-mode=unchecked-hash", "-d", root]
    packages.run_module("compileall", *options, str(tree), isolated=True)

    with zipfile.ZipFile(zip_path, "a") as archive:
        for name in _file_names(tree):
            # The date (1980 by default), the system and the mode are the same wherever this runs.
            entry = zipfile.ZipInfo(name)
            entry.create_system = _ZIP_MADE_ON_UNIX
            entry.external_attr = _ZIP_READABLE_FILE
            archive.writestr(entry, (tree / name).read_bytes(), zipfile.ZIP_DEFLATED)


def _check_size(path: Path) -> None:
    zipped = path.stat().st_size
    with zipfile.ZipFile(path) as archive:
        unzipped = sum(entry.file_size for entry in archive.infolist())
    if zipped > _MAX_ZIPPED_BYTES or unzipped > _MAX_UNZIPPED_BYTES:
        raise BuildError(
            f"The bundle has {zipped:,} bytes, and {unzipped:,} unpacked; "
            f"the limits are {_MAX_ZIPPED_BYTES:,} and {_MAX_UNZIPPED_BYTES:,}."
        )
