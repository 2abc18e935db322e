from collections.abc import Iterator, Mapping, Sequence

import click

from glowplug import logs
from glowplug.admin.access import Identity
from glowplug.admin.doctor import NOT_CHECKED, examine
from glowplug.cli import screen, terminal
from glowplug.cli.options import cluster_options, connect
from glowplug.reconcile.outcome import Outcome


@click.command("doctor")
@click.option("--as", "user", default="", metavar="USER", help="Also check this user's rights.")
@click.option("--as-group", "groups", multiple=True, metavar="GROUP", help="With, or for, this group.")
@cluster_options
def command(environ: Mapping[str, str], user: str, groups: tuple[str, ...]) -> None:
    """Check all that Glowplug depends on.

    It tries the connection, the configuration, rights, registries, credentials and admission, and looks
    whether ticks arrive. Each failure comes with its fix. Exits with 1 if there is one.
    """
    logs.silence()
    failures = 0
    for topic, outcomes in examine(connect(environ), [Identity(user, groups)] if user or groups else []):
        terminal.show([terminal.styled(topic, "bold"), *_lines(outcomes)])
        failures += sum(outcome.state == "failed" for outcome in outcomes)
    if failures:
        terminal.show(["", terminal.styled(f"{failures} check{'s' * (failures > 1)} failed.", "bold red")])
        raise click.exceptions.Exit(1)
    terminal.show(["", terminal.styled("No check failed.", "bold green")])


def _lines(outcomes: Sequence[Outcome]) -> Iterator[terminal.Line]:
    """A fix that neighbours share is given once, after the last of them."""
    for outcome, following in zip(outcomes, [*outcomes[1:], None], strict=False):
        message = screen.one_line(outcome.message or outcome.reason)
        yield terminal.joined("  ", _mark(outcome), f" {outcome.subject}: {message}")
        if outcome.fix and not (following and following.fix == outcome.fix):
            yield f"    → {outcome.fix}"


def _mark(outcome: Outcome) -> terminal.Line:
    if outcome.state == "failed":
        return terminal.styled("✗", "red")
    is_notice = outcome.state == "waiting" or outcome.fix or outcome.reason == NOT_CHECKED
    return terminal.styled("·", "yellow") if is_notice else terminal.styled("✓", "green")
