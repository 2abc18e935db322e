"""kubectl's flags may stand before the subcommand too. Those after it win."""

from collections.abc import Callable
from typing import TypeVar

import click
from click.core import ParameterSource

F = TypeVar("F", bound=Callable[..., object])

HELP = {
    "--kubeconfig": "Default: $KUBECONFIG, or ~/.kube/config.",
    "--context": "The kubeconfig's context to use.",
    "--namespace": "Glowplug's namespace. Default: $GLOWPLUG_NAMESPACE, or glowplug.",
}


def early_options(group: F) -> F:
    for flags in (["-n", "--namespace"], ["--context"], ["--kubeconfig"]):
        long_flag = flags[-1]
        add_option = click.option(*flags, expose_value=False, callback=_remember, help=HELP[long_flag])
        group = add_option(group)
    return group


def or_early(ctx: click.Context, param: click.Parameter, value: str) -> str:
    """Gives a subcommand's flag the value from before the subcommand, unless it has one of its own."""
    if ctx.get_parameter_source(param.name or "") is ParameterSource.COMMANDLINE:
        return value
    early: str = ctx.meta.get(f"{__name__}.{param.name}", value)
    return early


def _remember(ctx: click.Context, param: click.Parameter, value: str | None) -> None:
    if value is not None:
        ctx.meta[f"{__name__}.{param.name}"] = value
