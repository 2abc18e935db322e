"""The options that commands share. The cluster client is imported late, as `catalog unpack` needs none."""

import functools
import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from msgspec.structs import replace

from glowplug import __version__
from glowplug.cli.early import HELP, or_early
from glowplug.cluster.units import parse_duration

if TYPE_CHECKING:
    from glowplug.manager.connection import Connection

# The functions ignore audit events with their own user agent. Writes with this one do trigger them.
_PERSON_AGENT = f"glowplug-cli/{__version__}"

_CLOUD_VARIABLES = ("GLOWPLUG_GKE_ENDPOINT", "GLOWPLUG_EKS_CLUSTER")
_LONGEST_SECONDS = 365 * 86400


class Duration(click.ParamType):  # type: ignore[type-arg]
    name = "duration"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        try:
            seconds = parse_duration(str(value))
        except ValueError as error:
            self.fail(str(error), param, ctx)
        if not 0 < seconds <= _LONGEST_SECONDS:
            self.fail("it must be above 0, and at most 365d", param, ctx)
        return seconds


def _checked_namespace(ctx: click.Context, param: click.Parameter, given: str) -> str:
    name = or_early(ctx, param, given)
    if not re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", name):
        raise click.BadParameter(f"{name!r} is not a namespace: use lower-case letters, digits and '-'")
    return name


def _default_namespace() -> str:
    from glowplug.manager.connection import DEFAULT_NAMESPACE

    return DEFAULT_NAMESPACE


namespace_option = click.option(
    "-n",
    "--namespace",
    envvar="GLOWPLUG_NAMESPACE",
    default=_default_namespace,
    callback=_checked_namespace,
    help=HELP["--namespace"],
)


def cluster_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives the command `environ`: the environment, with kubectl's usual flags folded in."""

    @click.option(
        "--kubeconfig", type=click.Path(dir_okay=False), callback=or_early, help=HELP["--kubeconfig"]
    )
    @click.option("--context", callback=or_early, help=HELP["--context"])
    @namespace_option
    @functools.wraps(command)
    def wrapper(kubeconfig: str | None, context: str | None, namespace: str, **options: Any) -> None:
        command(environ=_environment(kubeconfig, context, namespace), **options)

    return wrapper


def _environment(kubeconfig: str | None, context: str | None, namespace: str) -> dict[str, str]:
    environ = dict(os.environ)
    environ["GLOWPLUG_NAMESPACE"] = namespace
    if kubeconfig or context:
        # A flag wins over the variables that name a cloud's cluster.
        for name in _CLOUD_VARIABLES:
            environ.pop(name, None)
    if kubeconfig:
        environ["KUBECONFIG"] = kubeconfig
    if context:
        environ["GLOWPLUG_CONTEXT"] = context

    if not environ.get("KUBECONFIG"):
        is_in_pod = "KUBERNETES_SERVICE_HOST" in environ
        with suppress(RuntimeError, OSError):  # A container's user may have no home.
            default_path = Path.home() / ".kube" / "config"
            if not is_in_pod or default_path.exists():
                environ["KUBECONFIG"] = str(default_path)
    return environ


def connect(environ: Mapping[str, str]) -> "Connection":
    from glowplug.manager.connection import Connection

    return Connection.connect(environ)


def as_person(connection: "Connection") -> "Connection":
    """The same connection, for the writes that should trigger the functions."""
    from glowplug.cluster.transport import Transport

    return replace(connection, transport=Transport(connection.transport.endpoint, _PERSON_AGENT))
