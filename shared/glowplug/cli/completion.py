import click
from click.shell_completion import BashComplete, FishComplete, ZshComplete

_SHELLS = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}


@click.command("completion")
@click.argument("shell", type=click.Choice(list(_SHELLS)))
@click.pass_context
def command(ctx: click.Context, shell: str) -> None:
    """Print a shell's completion script.

    \b
    bash  source <(glowplug completion bash)
    zsh   source <(glowplug completion zsh)
    fish  glowplug completion fish | source
    """
    root_command = ctx.find_root().command
    completion = _SHELLS[shell](root_command, {}, "glowplug", "_GLOWPLUG_COMPLETE")
    click.echo(completion.source())
