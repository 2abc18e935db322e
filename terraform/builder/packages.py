"""Picks packages from requirements.lock, and keeps them unpacked in the cache. Standard library only."""

import hashlib
import os
import re
import subprocess
import sys
import sysconfig
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]

AWS_SDK = frozenset({"boto3"})
GOOGLE_SDK = frozenset({"functions-framework", "google-auth", "google-cloud-pubsub", "google-cloud-storage"})
# Only `serve` and the other commands use these. A function reaches its cluster by its cloud identity, so it
# reads no kubeconfig.
NOT_IN_FUNCTIONS = frozenset({"cheroot", "kubernetes", "prometheus-client", "rich"})

_PROJECT = "glowplug"


class BuildError(Exception):
    """The message is for the person who runs Terraform."""


@dataclass(frozen=True)
class Pin:
    name: str
    version: str
    marker: str
    hashes: tuple[str, ...]
    needed_by: frozenset[str]

    def __str__(self) -> str:
        return " ".join([f"{self.name}=={self.version}", *filter(None, [self.marker]), *self.hashes])


def locked(without: frozenset[str], also: Iterable[str] = ()) -> list[Pin]:
    """Glowplug's dependencies, less those in `without` and all that only they need."""
    pins = read_lock((CHECKOUT / "requirements.lock").read_text(encoding="utf-8"))
    names = {pin.name for pin in pins if _PROJECT in pin.needed_by} - without | set(also)
    while more := {pin.name for pin in pins if pin.needed_by & names} - names:
        names |= more
    return [pin for pin in pins if pin.name in names]


def read_lock(text: str) -> list[Pin]:
    pins = []
    for entry in re.split(r"\n(?=\w)", text):
        if found := re.match(r"([\w.-]+)==(\S+) *(;[^\\\n]*)?", entry):
            needed_by = frozenset(re.findall(r"# +(?:via )?([\w.-]+)", entry)) - {"via"}
            hashes = tuple(re.findall(r"--hash=\S+", entry))
            pins.append(Pin(found[1], found[2], (found[3] or "").strip(), hashes, needed_by))
    return pins


def requirements(pins: Iterable[Pin]) -> str:
    return "".join(f"{pin}\n" for pin in pins)


def own_pins() -> list[Pin]:
    """What the builder needs to import Glowplug, and to read the lock's markers."""
    return locked(without=AWS_SDK | GOOGLE_SDK | NOT_IN_FUNCTIONS, also=["packaging"])


def for_this_machine() -> Path:
    pins = own_pins()
    key = fingerprint(requirements(pins), sysconfig.get_platform())
    return cached("builder", key, lambda folder: unpack(pins, folder))


def unpack(pins: Sequence[Pin], folder: Path, platforms: Sequence[str] = ()) -> None:
    """Wheels are unzipped, not installed: no package's code runs, and nothing records this machine."""
    with tempfile.TemporaryDirectory() as scratch:
        download(pins, Path(scratch), platforms)
        for wheel in sorted(Path(scratch).glob("*.whl")):
            with zipfile.ZipFile(wheel) as archive:
                archive.extractall(folder)


def download(pins: Sequence[Pin], folder: Path, platforms: Sequence[str] = ()) -> None:
    """pip does it, so the user's own index, proxy and certificates apply."""
    wanted = folder / "requirements.txt"
    wanted.write_text(requirements(pins), encoding="utf-8")
    options = ["--quiet", "--no-input", "--no-deps", "--require-hashes", "--only-binary=:all:"]
    options += [f"--platform={platform}" for platform in platforms]
    python("-m", "pip", "download", *options, "--requirement", str(wanted), "--dest", str(folder))


def cached(name: str, key: str, make: Callable[[Path], None]) -> Path:
    """A folder that `make` fills once. It appears whole, so builders may race or be interrupted."""
    parent = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "glowplug" / "builder"
    folder = parent / f"{name}-{key}"
    if not folder.exists():
        parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=parent) as scratch:
            (draft := Path(scratch, name)).mkdir()
            make(draft)
            try:
                draft.rename(folder)
            except OSError:
                if not folder.exists():
                    raise
    return folder


def fingerprint(*parts: str | bytes) -> str:
    """Covers the version of Python too, since wheels and bytecode are made for one."""
    digest = hashlib.sha256(sys.implementation.cache_tag.encode())
    for part in parts:
        digest.update(hashlib.sha256(part.encode() if isinstance(part, str) else part).digest())
    return digest.hexdigest()[:16]


def python(*arguments: str) -> None:
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, errors="replace")
    if done.returncode:
        tool = arguments[arguments.index("-m") + 1]
        raise BuildError(f"{tool} failed under {sys.executable}:\n{(done.stderr or done.stdout)[-2000:]}")
