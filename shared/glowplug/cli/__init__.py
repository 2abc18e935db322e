"""The `glowplug` command. Each subcommand is the `command` of one module here, imported when it is used."""

import difflib
import signal
from importlib import import_module
from typing import Any

import click

from glowplug import __version__
from glowplug.cli import terminal
from glowplug.cli.early import early_options
from glowplug.errors import GlowplugError, OutOfTime

COMMANDS = (
    "report",
    "init",
    "check",
    "doctor",
    "status",
    "sync",
    "warm",
    "pause",
    "resume",
    "serve",
    "catalog",
    "explain",
    "audit-filter",
    "uninstall",
    "schema",
    "completion",
)


class Failure(click.ClickException):
    def __init__(self, error: GlowplugError) -> None:
        super().__init__(terminal.printable(f"{error}\n{error.fix}".strip()))


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module_name = cmd_name.replace("-", "_")
        command: click.Command = import_module(f"{__name__}.{module_name}").command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name = args[0]
        is_completing = ctx.resilient_parsing
        if name not in COMMANDS and not is_completing:
            similar = difflib.get_close_matches(name.lower(), COMMANDS, n=1)
            if similar:
                ctx.fail(f"No such command {name!r}. Did you mean {similar[0]!r}?")
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        terminal.tolerate_any_encoding()
        try:
            return super().invoke(ctx)
        except click.ClickException as error:
            error.message = terminal.printable(error.message)  # type: ignore[misc]
            raise
        except GlowplugError as error:
            raise Failure(error) from None
        except OutOfTime:
            raise click.ClickException("the cluster did not answer in time") from None
        except KeyboardInterrupt:
            click.echo(err=True)
            raise click.exceptions.Exit(128 + signal.SIGINT) from None
        except BrokenPipeError:
            raise  # Click ends quietly.
        except OSError as error:  # Such as a full disk.
            raise click.ClickException(str(error)) from None


@click.group("glowplug", cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@early_options
@click.version_option(__version__, message="glowplug %(version)s")
def main() -> None:
    """Has a Kubernetes cluster ready before its workloads arrive."""
