import math
import signal
import sys
from collections.abc import Mapping
from contextlib import suppress

import click

from glowplug import logs
from glowplug.admin.warm_command import Holding
from glowplug.capabilities.warm.progress import Progress
from glowplug.cli import screen, terminal
from glowplug.cli.options import Duration, as_person, cluster_options, connect
from glowplug.cluster.errors import Forbidden
from glowplug.cluster.units import show_duration
from glowplug.deadline import Deadline
from glowplug.errors import GlowplugError, OutOfTime
from glowplug.reconcile.demand import CountOrPercent
from glowplug.registry.reference import BadReference, ImageRef

TIMED_OUT, NO_RULE, NO_NODE = 3, 4, 5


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
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # So the request is withdrawn.
    connection = connect(environ)
    try:
        with connection.open(Deadline(timeout)) as ctx:
            found = _wait(Holding(connection, as_person(connection), ctx, image), image, min_ready)
    except Forbidden as error:
        role = f"{connection.namespace}-pipeline"
        fix = f"Bind the Role and the ClusterRole {role}, which `glowplug init` prints."
        raise GlowplugError(str(error), fix=fix) from None
    except OutOfTime:
        raise _Unmet(TIMED_OUT, f"the cluster did not answer in {show_duration(timeout)}") from None
    content = found.digest or "its digest could not be checked"
    terminal.show(f"{image} is on {found.ready} of {found.total} nodes ({content})")


def _wait(holding: Holding, image: ImageRef, enough: CountOrPercent) -> Progress:
    found = holding.begin()
    _check(found, image)
    with holding.asked(), terminal.live() as redraw, suppress(OutOfTime):
        for found in holding.follow(found):  # noqa: B020
            redraw(_progress_line(found))
            if not found.total or found.missing or found.ready >= math.ceil(enough.of(found.total)):
                break
    holding.tidy()
    _check(found, image)
    if not found.is_answered:
        terminal.show(screen.grouped(found.outcomes))
        fix = "Check that events and ticks arrive: glowplug doctor"
        raise _Unmet(TIMED_OUT, f"the time ran out, and no function has taken up the request\n{fix}")
    if found.ready < (needed := math.ceil(enough.of(found.total))):
        terminal.show(screen.grouped(found.outcomes))
        message = f"the time ran out with {found.ready} of {found.total} nodes warm, and {needed} needed"
        raise _Unmet(TIMED_OUT, f"{message}\nStill cold: {screen.some(found.cold)}")
    return found


def _check(found: Progress, image: ImageRef) -> None:
    """Raises if no wait can help."""
    if not found.rules:
        raise _Unmet(
            NO_RULE, f"no `warm` rule covers {image}\nAdd it, or a pattern for it, to a rule's images."
        )
    if found.missing:
        raise GlowplugError(found.missing.message, fix=found.missing.fix)
    if not found.total:
        terminal.show(screen.grouped(found.outcomes))
        message = f"no node that can take {image} matches the rule {' or '.join(found.rules)}"
        raise _Unmet(NO_NODE, f"{message}\nCheck the rule's `nodes`.")


def _progress_line(found: Progress) -> terminal.Line:
    trouble = (o.reason for o in found.outcomes if o.state == "failed" or o.reason == "Paused")
    note = screen.some(trouble) or ("" if found.is_answered else "waiting for a function")
    counts = f" {found.ready}/{found.total} nodes  {note}".rstrip()
    return terminal.joined(screen.bar(found.ready, found.total), counts)
