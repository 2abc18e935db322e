import math
import textwrap
from collections.abc import Iterator, Mapping, Sequence

import click

from glowplug import logs
from glowplug.admin.status import worth_telling
from glowplug.admin.sync import rehearse, sync
from glowplug.cli import screen, terminal
from glowplug.cli.files import to_yaml
from glowplug.cli.options import Duration, cluster_options, connect
from glowplug.deadline import Deadline
from glowplug.manager.connection import Connection
from glowplug.reconcile.outcome import Outcome
from glowplug.reconcile.plan import Step


@click.command("sync")
@click.option("--wait", is_flag=True, help="Go on until all is done.")
@click.option("--dry-run", is_flag=True, help="Show every change, and make none.")
@click.option("--timeout", type=Duration(), help="Give up after so long, such as 10m, and exit with 1.")
@cluster_options
def command(environ: Mapping[str, str], wait: bool, dry_run: bool, timeout: float | None) -> None:
    """Run one tick from the shell.

    Exits with 1 if something failed.
    """
    if wait and dry_run:
        raise click.UsageError("--dry-run changes nothing, so there is nothing to --wait for")
    logs.silence()
    connection, deadline = connect(environ), Deadline(timeout or math.inf)
    outcomes = _rehearse(connection, deadline) if dry_run else _sync(connection, deadline, wait)
    terminal.show(screen.grouped(worth_telling(outcomes)))
    if not deadline.remaining:
        raise click.ClickException("the time ran out; the work that has started goes on")
    if any(outcome.state == "failed" for outcome in outcomes):
        raise click.exceptions.Exit(1)


class Teller:
    """Prints each outcome that it is given, once."""

    def __init__(self) -> None:
        self.told: set[Outcome] = set()

    def __call__(self, outcomes: Sequence[Outcome]) -> None:
        new = [outcome for outcome in worth_telling(outcomes) if outcome not in self.told]
        self.told.update(new)
        terminal.show(screen.one_line(str(outcome)) for outcome in new)


def _sync(connection: Connection, deadline: Deadline, wait: bool) -> list[Outcome]:
    tell = Teller()
    outcomes = sync(connection, deadline, wait, tell)
    if not tell.told:
        terminal.show("No changes.")
    return [outcome for outcome in outcomes if outcome not in tell.told]


def _rehearse(connection: Connection, deadline: Deadline) -> list[Outcome]:
    orders, plans = rehearse(connection, deadline)
    for name, plan in plans.items():
        terminal.show(line for step in plan.steps for line in _preview(name, step))
    if not any(plan.steps for plan in plans.values()):
        terminal.show("No changes.")
    outcomes = [*filter(None, [orders.fault]), *(o for plan in plans.values() for o in plan.outcomes)]
    return [o for o in outcomes if o.state != "waiting" or o.after is None]  # No work has started.


def _preview(capability: str, step: Step) -> Iterator[terminal.Line]:
    for action in step.actions:
        why = terminal.styled(f"  ({capability}: {step.subject})", "dim")
        yield terminal.joined(terminal.styled(f"would {action}", "bold"), why)
        if preview := action.preview():
            yield textwrap.indent(to_yaml([preview]), "    ").rstrip("\n")
