"""Runs a command in this checkout's virtualenv, which it first makes or updates in the cache folder.

The Makefile runs this as a script, on any Python, before anything is installed.
With `--unlocked` the command gets only uv, so that `make lock` works whatever state the lock files are in.
"""

import fcntl
import hashlib
import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

if sys.version_info < (3, 11):  # noqa: UP036
    sys.exit(
        f"Glowplug needs Python 3.11 or later, not {sys.version.split()[0]}: try `make PYTHON=python3.11`"
    )

import tools

CHECKOUT = Path(__file__).resolve().parents[2]
LOCK = CHECKOUT / "requirements-dev.lock"
UV = "uv==0.13.15"


def main(command: list[str]) -> None:
    os.environ.setdefault("UV_SYSTEM_CERTS", "true")  # A company's proxy is trusted as the machine trusts it.
    os.environ["UV_CACHE_DIR"] = str(tools.cache() / "uv")
    programs = tools.once("uv", [UV], _install_uv) / "bin"
    if command[0] == "--unlocked":
        command = command[1:]
        os.environ["UV_PYTHON"] = sys.executable
    else:
        programs = _virtualenv(programs / "uv") / "bin"
        os.environ["VIRTUAL_ENV"] = str(programs.parent)
    os.environ["PATH"] = os.pathsep.join([str(programs), os.environ["PATH"]])
    _keep_caches_in(programs.parent / "caches")
    os.execvp(command[0], command)


def _keep_caches_in(folder: Path) -> None:
    """Else `sudo make test` would leave files in the checkout that its owner cannot remove."""
    # Container images often set this. Every process of every test would then compile all that it imports.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ.update(
        PYTHONPYCACHEPREFIX=str(folder / "python"),
        MYPY_CACHE_DIR=str(folder / "mypy"),
        RUFF_CACHE_DIR=str(folder / "ruff"),
        HYPOTHESIS_STORAGE_DIRECTORY=str(folder / "hypothesis"),
        PYTEST_ADDOPTS=f'-o "cache_dir={folder / "pytest"}" {os.environ.get("PYTEST_ADDOPTS", "")}',
    )


def _install_uv(folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        options = ["--quiet", "--no-cache-dir", "--disable-pip-version-check", "--target", folder]
        _run(*_pip(Path(scratch)), "install", *options, UV, PIP_ROOT_USER_ACTION="ignore")


def _pip(scratch: Path) -> list:
    if importlib.util.find_spec("pip"):
        return [sys.executable, "-m", "pip"]
    if importlib.util.find_spec("ensurepip"):
        _run(sys.executable, "-m", "venv", scratch)
        return [scratch / "bin/python", "-m", "pip"]
    # Debian and Ubuntu ship Python with neither. pip runs straight from its wheel.
    return [sys.executable, next(tools.debian("python3-pip-whl").rglob("pip-*.whl")) / "pip"]


def _virtualenv(uv: Path) -> Path:
    """One for each checkout and Python, as the project is installed editable."""
    parent = tools.cache() / "virtualenvs"
    parent.mkdir(exist_ok=True)
    folder = parent / _hash(f"{CHECKOUT} {sys.base_prefix} {sys.version}".encode())
    wanted, stamp = (
        _hash(LOCK.read_bytes() + (CHECKOUT / "pyproject.toml").read_bytes()),
        folder / "installed",
    )
    with (parent / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stamp.exists() or stamp.read_text() != wanted:
            tools.say(f"installing Python packages into {folder}")
            _remove_orphans(parent)
            _run(
                uv, "venv", "--quiet", "--allow-existing", "--no-project", "--python", sys.executable, folder
            )
            (folder / "checkout").write_text(str(CHECKOUT))
            into = ["--python", folder / "bin/python"]
            _run(uv, "pip", "sync", *into, "--require-hashes", LOCK)
            _run(uv, "pip", "install", *into, "--quiet", "--no-deps", "--no-build-isolation", "-e", CHECKOUT)
            stamp.write_text(wanted)
    return folder


def _remove_orphans(parent: Path) -> None:
    for record in parent.glob("*/checkout"):
        if not Path(record.read_text()).exists():
            shutil.rmtree(record.parent)


def _hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:12]


def _run(*command: object, **environ: str) -> None:
    if subprocess.run(command, stdout=sys.stderr, env={**os.environ, **environ}).returncode:
        raise tools.Unavailable(f"`{' '.join(map(str, command))}` failed")


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except tools.Unavailable as why:
        sys.exit(f"could not install what this needs: {why}")
    except KeyboardInterrupt:
        sys.exit(130)
