import math
import signal
import sys
from collections.abc import Mapping
from contextlib import suppress

import click

from glowplug import logs
from glowplug.admin.warm_command import WarmCommand
from glowplug.capabilities.warm.progress import Progress
from glowplug.capabilities.warm.records import Problem
from glowplug.cli import screen, terminal
from glowplug.cli.options import Duration, as_person, cluster_options, connect
from glowplug.cluster.units import show_duration
from glowplug.deadline import Deadline
from glowplug.errors import GlowplugError, OutOfTime
from glowplug.reconcile.demand import CountOrPercent
from glowplug.registry.reference import BadReference, ImageRef

# Exit codes.
TIMED_OUT = 3
NO_RULE = 4
NO_NODE = 5


class _Unmet(click.ClickException):
    def __init__(self, exit_code: int, message: str) -> None:
        super().__init__(message)
        self.exit_code = exit_code  # type: ignore[misc]


def _image(text: str) -> ImageRef:
    try:
        return ImageRef.parse(text.strip())
    except BadReference as error:
        raise click.BadParameter(str(error)) from None


@click.command("warm")
@click.argument("image", type=_image)
@click.option("--timeout", type=Duration(), default="10m", show_default=True, help="How long to wait.")
@click.option(
    "--min-ready",
    type=CountOrPercent.parse,
    default="100%",
    show_default=True,
    metavar="NODES",
    help="How many nodes are enough: a percentage or a count.",
)
@cluster_options
def command(environ: Mapping[str, str], image: ImageRef, timeout: float, min_ready: CountOrPercent) -> None:
    """Wait until the nodes have what IMAGE names now.

    A `warm` rule must cover IMAGE. Later pushes do not displace it while this waits.

    \b
    Exits with 0  enough nodes have it
               1  the image does not exist, or another error
               3  the time ran out
               4  no rule covers the image
               5  no node matches its rules
    """
    logs.silence()
    # Exiting through an exception lets the request be withdrawn when a pipeline is cancelled.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    connection = connect(environ)
    try:
        with connection.open(Deadline(timeout)) as ctx:
            warm = WarmCommand(connection, as_person(connection), ctx, image)
            progress = _wait(warm, image, min_ready)
    except GlowplugError as error:
        if error.reason != "Forbidden":
            raise
        role = f"{connection.namespace}-pipeline"
        fix = f"Bind the Role and the ClusterRole {role}, which `glowplug init` prints."
        raise GlowplugError(str(error), fix=fix) from None
    except OutOfTime:
        raise _Unmet(TIMED_OUT, f"the cluster did not answer in {show_duration(timeout)}") from None
    content = progress.digest or "its digest could not be checked"
    terminal.show(f"{image} is on {progress.ready} of {progress.total} nodes ({content})")


def _wait(warm: WarmCommand, image: ImageRef, min_ready: CountOrPercent) -> Progress:
    initial = warm.begin()
    _check_possible(initial, image, min_ready)

    progress = initial
    with warm.requested(), terminal.live() as redraw, suppress(OutOfTime):
        for progress in warm.follow(initial):
            redraw(_progress_line(progress))
            needed = _nodes_needed(progress, min_ready)
            is_hopeless = not progress.total or _obstacle(progress, needed)
            if is_hopeless or progress.ready >= needed:
                break
    warm.clean_up()

    _check_possible(progress, image, min_ready)
    _check_finished(progress, _nodes_needed(progress, min_ready))
    return progress


def _nodes_needed(progress: Progress, min_ready: CountOrPercent) -> int:
    return math.ceil(min_ready.of(progress.total))


def _obstacle(progress: Progress, needed: int) -> Problem | None:
    """Why enough nodes will never have the image."""
    if progress.missing:
        return progress.missing
    if progress.total - len(progress.unfit) < needed:
        return progress.too_large
    return None


def _check_possible(progress: Progress, image: ImageRef, min_ready: CountOrPercent) -> None:
    """Raises if no wait can help."""
    if not progress.rules:
        fix = "Add it, or a pattern for it, to a rule's images."
        raise _Unmet(NO_RULE, f"no `warm` rule covers {image}\n{fix}")
    if obstacle := _obstacle(progress, _nodes_needed(progress, min_ready)):
        raise GlowplugError(obstacle.message, fix=obstacle.fix)
    if not progress.total:
        terminal.show(screen.grouped(progress.outcomes))
        rules = " or ".join(progress.rules)
        message = f"no node that can take {image} matches the rule {rules}"
        raise _Unmet(NO_NODE, f"{message}\nCheck the rule's `nodes`.")


def _check_finished(progress: Progress, needed: int) -> None:
    if progress.is_answered and progress.ready >= needed:
        return
    terminal.show(screen.grouped(progress.outcomes))
    if not progress.is_answered:
        fix = "Check that events and ticks arrive: glowplug doctor"
        raise _Unmet(TIMED_OUT, f"the time ran out, and no function has taken up the request\n{fix}")
    message = f"the time ran out with {progress.ready} of {progress.total} nodes warm, and {needed} needed"
    raise _Unmet(TIMED_OUT, f"{message}\nStill cold: {screen.some(progress.cold)}")


def _progress_line(progress: Progress) -> terminal.Line:
    obstacles = []
    for outcome in progress.outcomes:
        if outcome.state == "failed" or outcome.reason == "Paused":
            obstacles.append(outcome.reason)
    note = screen.some(obstacles)
    if not note and not progress.is_answered:
        note = "waiting for a function"
    counts = f" {progress.ready}/{progress.total} nodes  {note}".rstrip()
    return terminal.joined(screen.bar(progress.ready, progress.total), counts)
