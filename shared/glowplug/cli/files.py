"""Reading config.yaml from the shell, and printing YAML to it."""

from collections.abc import Iterable
from typing import Any, BinaryIO

import click
import yaml

from glowplug.cli import terminal
from glowplug.config.document import ConfigError, Document, decode
from glowplug.manager.configuration import Configuration, parse

# A ConfigMap holds 1 MiB, and `kubectl apply` keeps a second copy in an annotation.
_LARGEST_MANIFESTS_MIB = 4
_LARGEST_KIB = 400


def read_configuration(file: BinaryIO) -> Configuration:
    """Prints every error with its line, and exits with 1, if there is one."""
    content = file.read(_LARGEST_KIB * 1024 + 1)
    if len(content) > _LARGEST_KIB * 1024:
        raise click.ClickException(f"the file is over {_LARGEST_KIB} KiB, too large for a configuration")
    try:
        return parse(decode(content))
    except ConfigError as error:
        for line_error in error.errors:
            terminal.warn(f"{name_of(file)}: {line_error}")
        raise click.exceptions.Exit(1) from None


def read_manifests(file: BinaryIO) -> list[Any]:
    """Each document of a YAML or JSON file."""
    content = file.read(_LARGEST_MANIFESTS_MIB * 2**20 + 1)
    if len(content) > _LARGEST_MANIFESTS_MIB * 2**20:
        raise click.ClickException(f"{name_of(file)} is over {_LARGEST_MANIFESTS_MIB} MiB")
    try:
        documents: list[Any] = Document(decode(content), is_stream=True).value
    except ConfigError as error:
        raise click.ClickException(f"{name_of(file)}: {error.errors[0]}") from None
    return documents


def name_of(file: BinaryIO) -> str:
    """Standard input may have no name."""
    return str(getattr(file, "name", "-"))


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        # A block keeps the lines of config.yaml readable inside its ConfigMap.
        style = "|" if "\n" in data else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)


def to_yaml(documents: Iterable[object]) -> str:
    return yaml.dump_all(list(documents), Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1 << 16)
