"""The reconcile loop. Functions and commands all run it, and differ only in their Request and Limits."""

import time
from collections.abc import Callable, Iterator, Sequence

from glowplug.errors import OutOfTime
from glowplug.events.triggers import Trigger
from glowplug.manager.limits import Limits, Pacer
from glowplug.manager.passes import PassResult, PassRunner, Request
from glowplug.reconcile.context import Context

# Planning a large cluster is costly. Resting between passes lets changes gather, and bounds the CPU used.
_REST_PER_PLANNING_SECOND = 3
_LONGEST_REST_SECONDS = 1.0


def reconcile(
    ctx: Context, request: Request, limits: Limits, inbox: Callable[[], Sequence[Trigger]] = list
) -> Iterator[PassResult]:
    """Makes passes of one capability until it has nothing left to do, or `ctx.deadline` has come.

    The caller gets each result, and may stop there. `inbox` gives the triggers that have arrived since.
    """
    runner = PassRunner(ctx, request, Pacer(limits))
    while True:
        result = runner.run_pass()
        yield result

        new_triggers = inbox()
        if result.is_finished and not new_triggers:
            return
        runner.add_triggers(new_triggers)

        delay = min(result.next_delay or 0.0, limits.longest_sleep)
        _wait(ctx, delay, result.planning_seconds)
        if not ctx.deadline.remaining:
            return


def single_pass(ctx: Context, request: Request) -> PassResult:
    """For status and dry runs, which have nothing to show for a pass that ran out of time."""
    result = next(reconcile(ctx, request, Limits()))
    if result.ran_out_of_time:
        raise OutOfTime
    return result


def _wait(ctx: Context, seconds: float, planning_seconds: float) -> None:
    """Returns early when something that the pass read has changed."""
    rest = min(_REST_PER_PLANNING_SECOND * planning_seconds, _LONGEST_REST_SECONDS, ctx.deadline.remaining)
    time.sleep(rest)
    # Even a wait of no time starts the watches. Without them, a pass that lost a race would lose it again.
    ctx.informers.wait(seconds - rest)
