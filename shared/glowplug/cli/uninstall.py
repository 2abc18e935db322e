from collections.abc import Iterator, Mapping

import click

from glowplug import logs
from glowplug.admin.uninstall import Inventory, Uninstaller
from glowplug.capabilities.warm.settings import DEFAULT_TAINT
from glowplug.cli import screen, terminal
from glowplug.cli.options import Duration, cluster_options, connect
from glowplug.cli.sync import Teller
from glowplug.cluster.kinds import EVENT
from glowplug.deadline import Deadline
from glowplug.errors import GlowplugError, OutOfTime
from glowplug.reconcile.actions import Patch
from glowplug.reconcile.records import Save

_UNFINISHED = (
    "The uninstall is not finished, and the functions are stopped. Run it again to finish it, "
    "or apply `glowplug init` again to go back."
)


@click.command("uninstall")
@click.option("--dry-run", is_flag=True, help="List what would go, and stop.")
@click.option("-y", "--yes", is_flag=True, help="Do not ask. This says that no node pool sets the taint.")
@click.option("--delete-vm-images", is_flag=True, help="Also delete the VM images that Glowplug built.")
@click.option("--timeout", type=Duration(), default="15m", show_default=True, help="How long to wait.")
@cluster_options
def command(
    environ: Mapping[str, str], dry_run: bool, yes: bool, delete_vm_images: bool, timeout: float
) -> None:
    """List, then remove, all that Glowplug left in the cluster.

    Images stay on the nodes. It is safe to interrupt, and to run again.
    """
    logs.silence()
    connection = connect(environ)
    uninstaller, place = Uninstaller(connection, delete_vm_images), connection.transport.endpoint.server
    found = uninstaller.survey(Deadline(timeout))
    if found.is_empty:
        terminal.show(f"There is nothing of Glowplug's for the namespace {connection.namespace} at {place}.")
        return
    terminal.show(
        [
            f"To uninstall from {place}:",
            *(terminal.joined("  ", line) for line in _listing(found, delete_vm_images)),
        ]
    )
    if dry_run:
        return
    if not yes:
        _confirm(found.taint or DEFAULT_TAINT)
    try:
        undone = uninstaller.remove(found, Deadline(timeout), Teller())
    except OutOfTime:
        raise GlowplugError("the time ran out", fix=_UNFINISHED) from None
    except (GlowplugError, KeyboardInterrupt):
        click.echo(_UNFINISHED, err=True)
        raise
    if undone:
        terminal.show(screen.grouped(undone))
        raise GlowplugError("something could not be removed", fix=_UNFINISHED)
    terminal.show("Uninstalled. If functions are deployed in a cloud, remove them with `terraform destroy`.")


def _listing(found: Inventory, purge: bool) -> Iterator[terminal.Line]:
    lines = [
        f"{action}  ({step.message or step.reason})" if isinstance(action, Patch | Save) else str(action)
        for plan in found.plans.values()
        for step in plan.steps
        for action in step.actions
    ]
    lines += [f"delete {target}" for target in found.objects if target.kind != EVENT]
    yield from dict.fromkeys(lines)
    if events := sum(target.kind == EVENT for target in found.objects):
        yield f"delete {events:,} Event{'s' * (events > 1)}"
    if found.namespace:
        yield f"keep {found.namespace}: {found.why_kept}" if found.why_kept else f"delete {found.namespace}"
    if purge:
        yield terminal.styled("delete the VM images that Glowplug built, in their cloud", "bold")
    yield from screen.grouped(outcome for plan in found.plans.values() for outcome in plan.outcomes)


def _confirm(taint: str) -> None:
    terminal.show(
        [
            "",
            f"From now on nothing lifts the gate's taint, {taint}.",
            "A node that joins with it would never run a pod.",
        ]
    )
    try:
        if click.confirm("Confirm that no node pool still sets it, and remove all of the above?"):
            return
    except click.Abort:
        click.echo(err=True)
    raise click.ClickException("nothing was changed; in a script, confirm with --yes")
