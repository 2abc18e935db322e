"""`glowplug catalog`: see what has been unpacked, read it, or unpack an image without a cluster."""

import base64
import json
import os
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import click

from glowplug.capabilities.catalogs import content as layout
from glowplug.capabilities.catalogs.directory import check_directory
from glowplug.cli.early import early_options
from glowplug.cli.options import cluster_options, connect
from glowplug.clouds.disk import DiskStore
from glowplug.clouds.stores import check_url, open_store
from glowplug.cluster.kinds import Json
from glowplug.cluster.units import show_bytes
from glowplug.deadline import Deadline
from glowplug.errors import GlowplugError
from glowplug.registry.client import Connections, Registry
from glowplug.registry.reference import ImageRef
from glowplug.registry.settings import RegistrySettings

if TYPE_CHECKING:  # `unpack` is quicker without the records, which bring pydantic.
    from glowplug.capabilities.catalogs.state import State

_SECONDS = 60
_COLUMNS = ("name", "phase", "packages", "bundles", "digest", "message")


@click.group("catalog")
@early_options
def command() -> None:
    """List, read and unpack operator catalogs."""


@command.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print every key of each catalog's ConfigMap.")
@cluster_options
def list_(environ: Mapping[str, str], as_json: bool) -> None:
    """Show each catalog, and what it serves."""
    from glowplug.capabilities.catalogs.records import plain_keys

    rows = [{"name": name, **plain_keys(state)} for name, state in _states(environ).items()]
    if as_json:
        click.echo(json.dumps(rows, indent=2))
        return
    if not rows:
        click.echo("There are no catalogs.", err=True)
        return
    for row in rows:
        row["digest"] = row.get("digest", "-")[:19]
        row["message"] = "" if row["phase"] == "Unpacked" else " ".join(row["message"].split())
    table = [list(map(str.upper, _COLUMNS)), *([row.get(key, "-") for key in _COLUMNS] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for line in table:
        click.echo("  ".join(map(str.ljust, line, widths)).rstrip())


@command.command()
@click.argument("name")
@click.option("--package", help="Print only this package's objects.")
@cluster_options
def get(environ: Mapping[str, str], name: str, package: str | None) -> None:
    """Print a catalog's all.json: one object a line."""
    states = _states(environ)
    if name not in states:
        raise click.ClickException(f"there is no catalog {name!r}; there are: {', '.join(states) or 'none'}")
    if not (content := states[name].content):
        raise click.ClickException(
            f"{name} has no content: it is {states[name].phase}: {states[name].message}"
        )
    chunks = open_store(content.folder, Deadline()).read(layout.ALL)
    if package is not None:
        chunks = layout.of_package(chunks, package)
    if not sum(map(sys.stdout.buffer.write, chunks)):
        raise click.ClickException(f"{name} has no package {package!r}")
    sys.stdout.buffer.flush()


@command.command()
@click.argument("ref")
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option("--directory", type=check_directory, metavar="PATH", help="Where the catalog is in the image.")
@click.option("--auth-file", type=click.File("rb"), help="Log in with this Docker config.json.")
@click.option("--plain-http", is_flag=True, help="The registry has no TLS.")
def unpack(
    ref: str, folder: Path, directory: str | None, auth_file: BinaryIO | None, plain_http: bool
) -> None:
    """Unpack an image into DIR, as all.json and files/. It needs no cluster."""
    from glowplug.capabilities.catalogs.unpacking import from_registry

    image, store, existed = ImageRef.parse(ref), DiskStore(folder), folder.exists()
    if existed and any(folder.iterdir()):
        raise click.ClickException(f"{folder} is not empty")
    settings, secrets = [RegistrySettings(image.host, plain_http)], [_secret(auth_file)] if auth_file else []
    registry = Registry(Connections(os.environ), settings, Deadline(), secrets)
    image = image.with_digest(registry.digest(image))
    try:
        counts = from_registry.unpack(registry, image, directory or "", store, lambda: None).counts
    except BaseException:
        for name in (layout.ALL, layout.ABOUT):
            if (folder / name).exists():
                (folder / name).unlink()
        shutil.rmtree(folder / layout.FILES if existed else folder, ignore_errors=True)
        raise
    click.echo(f"Unpacked {counts} ({show_bytes(counts.bytes)}) from {image} into {folder}")


@command.command()
@click.argument("store", type=check_url)
@cluster_options
def forget(environ: Mapping[str, str], store: str) -> None:
    """Stop trying to delete old content from STORE, and print the folders that stay there."""
    from glowplug.capabilities.catalogs import records

    found = False
    with connect(environ).open(Deadline(_SECONDS)) as ctx:
        for folder in records.forget_store(ctx, store):
            found = True
            click.echo(folder)
    if not found:
        raise click.ClickException(f"nothing in {store} is waiting to be deleted")


def _states(environ: Mapping[str, str]) -> dict[str, "State"]:
    from glowplug.capabilities.catalogs import records

    states = {}
    with connect(environ).open(Deadline(_SECONDS)) as ctx:
        for _, record in sorted(records.read_all(ctx).items()):
            if isinstance(record, GlowplugError):
                click.echo(f"Warning: {record}", err=True)
            else:
                states[record.value.name] = record.value
    return states


def _secret(auth_file: BinaryIO) -> Json:
    content = auth_file.read()
    try:
        dict(json.loads(content)["auths"])
    except (ValueError, KeyError, TypeError):
        raise click.ClickException(f"{auth_file.name} is not a Docker config.json with `auths`") from None
    return {
        "type": "kubernetes.io/dockerconfigjson",
        "data": {".dockerconfigjson": base64.b64encode(content)},
    }
