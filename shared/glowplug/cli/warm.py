import math
import signal
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, BinaryIO

import click

from glowplug import logs
from glowplug.admin.manifest_images import requests_in
from glowplug.admin.warm_command import WarmCommand
from glowplug.capabilities.warm.auto.settings import AutoSettings
from glowplug.capabilities.warm.demand.requests import WarmRequest
from glowplug.capabilities.warm.progress import Progress
from glowplug.capabilities.warm.records import Problem
from glowplug.cli import screen, terminal
from glowplug.cli.files import read_manifests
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

_MOST_REQUESTS = 200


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
@click.argument("images", nargs=-1, type=_image, metavar="[IMAGE]...")
@click.option(
    "-f",
    "--filename",
    "files",
    type=click.File("rb"),
    multiple=True,
    help="Manifests whose images to warm, or - for standard input.",
)
@click.option(
    "--workload-namespace",
    default="default",
    show_default=True,
    metavar="NAME",
    help="The namespace of the manifests that name none.",
)
@click.option("--timeout", type=Duration(), default="10m", show_default=True, help="How long to wait.")
@click.option(
    "--min-ready",
    type=CountOrPercent.parse,
    default="100%",
    show_default=True,
    metavar="NODES",
    help="How many nodes are enough for each image: a percentage or a count.",
)
@cluster_options
def command(
    environ: Mapping[str, str],
    images: Sequence[ImageRef],
    files: Sequence[BinaryIO],
    workload_namespace: str,
    timeout: float,
    min_ready: CountOrPercent,
) -> None:
    """Wait until the nodes have what each IMAGE names now.

    A `warm` rule must cover IMAGE, or `auto` must know a workload that runs its repository. Later pushes do
    not displace it while this waits. With `auto`, the images of manifests go where their pods could run.

    \b
    Exits with 0  enough nodes have them
               1  an image does not exist, or another error
               3  the time ran out
               4  no rule covers an image
               5  no node matches its rules
    """
    if not images and not files:
        raise click.UsageError("name an IMAGE, or manifests with -f")
    documents = [document for file in files for document in read_manifests(file)]
    logs.silence()
    # Exiting through an exception lets the requests be withdrawn when a pipeline is cancelled.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    connection = connect(environ)
    try:
        with connection.open(Deadline(timeout)) as ctx:
            warm = WarmCommand(connection, as_person(connection), ctx)
            wanted = _requests(warm.auto, images, documents, workload_namespace)
            results = _wait(warm, wanted, min_ready)
    except GlowplugError as error:
        if error.reason != "Forbidden":
            raise
        role = f"{connection.namespace}-pipeline"
        fix = f"Bind the Role and the ClusterRole {role}, which `glowplug init` prints."
        raise GlowplugError(str(error), fix=fix) from None
    except OutOfTime:
        raise _Unmet(TIMED_OUT, f"the cluster did not answer in {show_duration(timeout)}") from None
    for progress in results:
        content = progress.digest or "its digest could not be checked"
        terminal.show(f"{progress.image} is on {progress.ready} of {progress.total} nodes ({content})")


def _requests(
    auto: AutoSettings | None, images: Sequence[ImageRef], documents: Sequence[Any], namespace: str
) -> list[WarmRequest]:
    from_manifests = requests_in(documents, auto or AutoSettings(), namespace)
    if auto is None:
        # Only the rules can say where these go.
        from_manifests = [WarmRequest(request.ref) for request in from_manifests]
    wanted = list(dict.fromkeys([*map(WarmRequest, images), *from_manifests]))
    if not wanted:
        raise GlowplugError("the manifests have no workload with an image to warm")
    if len(wanted) > _MOST_REQUESTS:
        raise GlowplugError(f"these are {len(wanted):,} images, and one command may warm {_MOST_REQUESTS}")
    return wanted


def _wait(warm: WarmCommand, wanted: Sequence[WarmRequest], min_ready: CountOrPercent) -> list[Progress]:
    initial = warm.begin(wanted)
    for progress in initial:
        _check_possible(progress, min_ready)

    latest = initial
    with warm.requested(), terminal.live() as redraw, suppress(OutOfTime):
        for latest in warm.follow(initial):
            redraw(_progress_line(latest))
            if any(_is_hopeless(progress, min_ready) for progress in latest):
                break
            if all(_is_finished(progress, min_ready) for progress in latest):
                break
    warm.clean_up()

    for progress in latest:
        _check_possible(progress, min_ready)
    for progress in latest:
        _check_finished(progress, min_ready)
    return latest


def _is_hopeless(progress: Progress, min_ready: CountOrPercent) -> bool:
    if progress.awaits_placement:
        return False
    return not progress.total or _obstacle(progress, _nodes_needed(progress, min_ready)) is not None


def _is_finished(progress: Progress, min_ready: CountOrPercent) -> bool:
    return progress.is_answered and progress.ready >= _nodes_needed(progress, min_ready)


def _nodes_needed(progress: Progress, min_ready: CountOrPercent) -> int:
    return math.ceil(min_ready.of(progress.total))


def _obstacle(progress: Progress, needed: int) -> Problem | None:
    """Why enough nodes will never have the image."""
    if progress.missing:
        return progress.missing
    if progress.total - len(progress.unfit) < needed:
        return progress.why_unfit
    return None


def _check_possible(progress: Progress, min_ready: CountOrPercent) -> None:
    """Raises if no wait can help."""
    image = progress.image
    if progress.awaits_placement:
        return
    if progress.is_not_covered and progress.missing:
        raise _Unmet(NO_RULE, progress.missing.message)
    if progress.is_not_covered:
        fix = "Add it, or a pattern for it, to a rule's images. With `auto`, give its manifest with -f."
        raise _Unmet(NO_RULE, f"no `warm` rule covers {image}\n{fix}")
    if obstacle := _obstacle(progress, _nodes_needed(progress, min_ready)):
        raise GlowplugError(obstacle.message, fix=obstacle.fix)
    if progress.total:
        return
    terminal.show(screen.grouped(progress.outcomes))
    if progress.is_for_workloads:
        raise _Unmet(NO_NODE, f"no node could run the pods of {image}")
    rules = " or ".join(progress.rules)
    message = f"no node that can take {image} matches the rule {rules}"
    raise _Unmet(NO_NODE, f"{message}\nCheck the rule's `nodes`.")


def _check_finished(progress: Progress, min_ready: CountOrPercent) -> None:
    if _is_finished(progress, min_ready):
        return
    terminal.show(screen.grouped(progress.outcomes))
    if not progress.is_answered:
        fix = "Check that events and ticks arrive: glowplug doctor"
        raise _Unmet(TIMED_OUT, f"the time ran out, and no function has taken up the request\n{fix}")
    needed = _nodes_needed(progress, min_ready)
    message = f"the time ran out with {progress.ready} of {progress.total} nodes warm, and {needed} needed"
    raise _Unmet(TIMED_OUT, f"{message}\nStill cold: {screen.some(progress.cold)}\nImage: {progress.image}")


def _progress_line(latest: Sequence[Progress]) -> terminal.Line:
    """It shows the image that has furthest to go."""
    progress = max(latest, key=lambda one: (not one.is_answered, one.total - one.ready))
    obstacles = []
    for outcome in progress.outcomes:
        if outcome.state == "failed" or outcome.reason == "Paused":
            obstacles.append(outcome.reason)
    note = screen.some(obstacles)
    if not note and not progress.is_answered:
        note = "waiting for a function"
    image = f" for {progress.image}" if len(latest) > 1 else ""
    counts = f" {progress.ready}/{progress.total} nodes{image}  {note}".rstrip()
    return terminal.joined(screen.bar(progress.ready, progress.total), counts)
