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

# The versions that both clouds offer, and the minor version of glibc in Lambda's image for each.
_GLIBC = {"3.11": 26, "3.12": 34, "3.13": 34, "3.14": 34}
_MACHINES = {"x86_64": "x86_64", "arm64": "aarch64"}
_LAMBDA_ROOT, _GOOGLE_ROOT = "/var/task", "/workspace"
_MOST_ZIPPED, _MOST_UNPACKED = 50_000_000, 250_000_000  # Lambda's limits; Google's are higher.

Files = Mapping[str, bytes]


def for_lambda(folder: Path, architecture: str) -> Path:
    """One bundle for all three functions, with every dependency in it."""
    pins, platforms = lambda_wheels(architecture)

    def pack_dependencies(cache: Path) -> None:
        with tempfile.TemporaryDirectory() as tree:
            packages.unpack(pins, Path(tree), platforms)
            _pack(Path(tree), _LAMBDA_ROOT, cache / "dependencies.zip")

    key = packages.fingerprint(packages.requirements(pins), *platforms, Path(__file__).read_text("utf-8"))
    files = _package() | _read(CHECKOUT / "functions", "functions/")
    path = folder / f"lambda-{_fingerprint(files, key)}.zip"
    if not path.exists():
        _write(
            path, files, _LAMBDA_ROOT, packages.cached("lambda", key, pack_dependencies) / "dependencies.zip"
        )
    return path


def for_cloud_run(folder: Path, function: str, aws_sdk: bool) -> Path:
    """Cloud Build installs requirements.txt on the target itself, checks its hashes, and compiles it."""
    files = _package() | _read(CHECKOUT / "functions" / function)
    files["requirements.txt"] = cloud_run_requirements(aws_sdk).encode()
    path = folder / f"{function}-{_fingerprint(files)}.zip"
    if not path.exists():
        _write(path, files, _GOOGLE_ROOT)
    return path


def lambda_wheels(architecture: str) -> tuple[list[Pin], list[str]]:
    """The packages, and the platforms whose wheels Lambda can load, best first."""
    machine = _MACHINES[architecture]
    pins = _on_linux(packages.locked(GOOGLE_SDK | NOT_IN_FUNCTIONS), machine)
    tags = [*(f"manylinux_2_{minor}" for minor in range(_GLIBC[PYTHON], 16, -1)), "manylinux2014"]
    return pins, [f"{tag}_{machine}" for tag in tags]


def cloud_run_requirements(aws_sdk: bool) -> str:
    pins = packages.locked(NOT_IN_FUNCTIONS if aws_sdk else NOT_IN_FUNCTIONS | AWS_SDK)
    return packages.requirements(_on_linux(pins, "x86_64"))


def check_python() -> None:
    if PYTHON not in _GLIBC or sys.implementation.name != "cpython":
        raise BuildError(
            "The functions run on the Python that builds them, and the clouds lack "
            f"{sys.implementation.name} {PYTHON}. Set the variable `python` to CPython {', '.join(_GLIBC)}."
        )


def _on_linux(pins: list[Pin], machine: str) -> list[Pin]:
    """pip would judge the markers by the machine that it runs on."""
    target = {
        "os_name": "posix",
        "sys_platform": "linux",
        "platform_system": "Linux",
        "platform_machine": machine,
    }
    kept = (pin for pin in pins if not pin.marker or Marker(pin.marker.lstrip("; ")).evaluate(target))
    return [replace(pin, marker="") for pin in kept]


def _package() -> dict[str, bytes]:
    return _read(CHECKOUT / "shared" / "glowplug", "glowplug/")


def _read(folder: Path, prefix: str = "") -> dict[str, bytes]:
    """Sources, which are all text, as they are in Git: whatever the checkout did to their line ends."""
    names = sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    return {
        prefix + name: (folder / name).read_bytes().replace(b"\r\n", b"\n")
        for name in names
        if not any(part.startswith(".") or part == "__pycache__" for part in name.split("/"))
    }


def _fingerprint(files: Files, *more: str) -> str:
    return packages.fingerprint(*files, *files.values(), *more)


def _write(path: Path, files: Files, root: str, base: Path | None = None) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        tree, draft = Path(scratch, "tree"), Path(scratch, path.name)
        for name, content in files.items():
            (tree / name).parent.mkdir(parents=True, exist_ok=True)
            (tree / name).write_bytes(content)
        if base:
            shutil.copyfile(base, draft)
        _pack(tree, root, draft)
        _check_size(draft)
        draft.replace(path)


def _pack(tree: Path, root: str, path: Path) -> None:
    """Compiles `tree` as if it were at `root`, and adds it to the zip file."""
    # Bytecode that is checked by time would be stale once unzipped, and a function cannot write it anew.
    packages.python(
        "-I", "-m", "compileall", "-q", "--invalidation-mode=unchecked-hash", "-d", root, str(tree)
    )
    names = sorted(file.relative_to(tree).as_posix() for file in tree.rglob("*") if file.is_file())
    with zipfile.ZipFile(path, "a") as archive:
        for name in names:
            entry = zipfile.ZipInfo(name)  # Dated 1980.
            entry.create_system, entry.external_attr = 3, 0o100644 << 16
            archive.writestr(entry, (tree / name).read_bytes(), zipfile.ZIP_DEFLATED)


def _check_size(path: Path) -> None:
    with zipfile.ZipFile(path) as archive:
        zipped, unpacked = path.stat().st_size, sum(entry.file_size for entry in archive.infolist())
    if zipped > _MOST_ZIPPED or unpacked > _MOST_UNPACKED:
        raise BuildError(
            f"The bundle has {zipped:,} bytes, and {unpacked:,} unpacked; "
            f"the limits are {_MOST_ZIPPED:,} and {_MOST_UNPACKED:,}."
        )
