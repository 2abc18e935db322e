"""One capability through one invocation: observe, plan, apply, and again when there is reason to."""

import math
import time
import traceback
from collections.abc import Iterable, Sequence
from dataclasses import replace

from glowplug.cluster.errors import Forbidden
from glowplug.errors import GlowplugError, OutOfTime
from glowplug.events.triggers import Tick, Trigger
from glowplug.logs import log
from glowplug.manager import active_config as standing
from glowplug.manager.active_config import ActiveConfig
from glowplug.manager.capabilities import load
from glowplug.manager.connection import Connection
from glowplug.manager.reporter import Reporter
from glowplug.manager.routing import merge
from glowplug.reconcile.context import Context, Mode
from glowplug.reconcile.metrics import Sample, emit
from glowplug.reconcile.outcome import HORIZON, Outcome, failed, from_error, soonest, waiting
from glowplug.reconcile.plan import Plan, Result, Step, apply

AT_ONCE = 0.5  # A caller that waits for nothing still waits this long for the next pass.

_REST = 3  # Between passes it rests so many times as long as planning took.
_REFUSAL_SECONDS = 10.0  # For so long, a step that was refused is not sent again unchanged.


def plan_for(ctx: Context, name: str, orders: ActiveConfig) -> Plan:
    """What the capability would do now: its work if it is on, and else its teardown."""
    capability = load(name)
    if orders.configuration and name in orders.configuration.settings:
        return capability.plan(capability.observe(ctx, orders.configuration.settings[name]))
    return capability.teardown(ctx)


class Run:
    def __init__(
        self, connection: Connection, ctx: Context, name: str, triggers: Sequence[Trigger], event_id: str
    ) -> None:
        self.name = name
        self.ctx = replace(ctx, triggers=tuple(triggers), pending=tuple(triggers))
        if not ctx.mode.writes:
            self.ctx = replace(self.ctx, mode=Mode.FULL)
        self.progressed: float | None = None  # When a pass after the first last changed something new.
        self.observed = False  # Whether the latest pass got as far as a plan.
        self._ports = connection
        self._reporter = Reporter(name, event_id)
        self._changes: dict[Outcome, None] = {}
        self._latest: list[Outcome] = []
        self._gauges: list[Sample] = []
        self._refusals: dict[tuple[str, str], tuple[Step, Result, float]] = {}
        self._orders: ActiveConfig | None = None
        self._failing_since = math.inf
        self._thinking = 0.0
        self._is_blocked = False

    @property
    def outcomes(self) -> list[Outcome]:
        """What was changed, and how things stand."""
        unfailed = (outcome for outcome in self._latest if outcome.state != "failed")
        return [*self._changes, *unfailed, *self._reporter.failures.values()]

    def add(self, triggers: Iterable[Trigger]) -> None:
        if new := list(triggers):
            self.ctx = replace(
                self.ctx, triggers=merge([*self.ctx.triggers, *new]), pending=merge([*self.ctx.pending, *new])
            )

    def once(self, orders: ActiveConfig | None = None) -> list[Outcome]:
        """One pass, under `orders` or else those in force now. Returns its changes, and raises nothing."""
        is_first, self.observed, self._is_blocked = self._orders is None, False, False
        results: list[Result] = []
        try:
            plan = self._plan(orders or standing.read(self.ctx))
            results = self._apply(plan.steps)
            self.observed = True
        except OutOfTime:
            self._latest = [waiting(self.name, "OutOfTime", after=0)]
            return []
        except GlowplugError as error:
            plan = Plan(outcomes=[from_error(self.name, error)])
        except Exception as error:  # A fault in one capability must not stop the others.
            plan = Plan(outcomes=[_internal_error(self.name, error)])
        changes = [result.outcome for result in results if result.outcome.state == "done"]
        undone = [result.outcome for result in results if result.outcome.state != "done"]
        self._latest, self._gauges = [*plan.outcomes, *undone], plan.samples
        self._is_blocked = not changes and any(result.refused for result in results)
        if any(change not in self._changes for change in changes):
            self._failing_since = math.inf
            self.progressed = self.progressed if is_first else time.monotonic()
        self._changes |= dict.fromkeys(changes)
        settled = self.observed and all(outcome.after is None for outcome in undone)
        self._reporter.tell(self.ctx, changes, self._latest, settled and Tick() in self.ctx.pending)
        refused = [result.refused for result in results if result.refused]
        self.ctx = replace(self.ctx, pending=() if settled else self.ctx.pending, failed_actions=refused)
        return changes

    def delay(self, waits: float = HORIZON, retries: float = HORIZON) -> float | None:
        """Seconds to the next pass; None if no wait ends within `waits`, and no retry within `retries`."""
        waiting_for = [outcome for outcome in self._latest if outcome.state == "waiting"]
        failing = [outcome for outcome in self._latest if outcome.state == "failed"]
        if self._is_blocked:  # A short wait was for a step to take effect, and the step was refused.
            short = [outcome for outcome in waiting_for if outcome.after is not None and outcome.after <= 1]
            failing += [replace(outcome, after=1.0) for outcome in short]
            waiting_for = [outcome for outcome in waiting_for if outcome not in short]
        wait, retry = soonest(waiting_for, waits), soonest(failing, retries)
        now = time.monotonic()
        self._failing_since = math.inf if retry is None else min(self._failing_since, now)
        if retry is None or now - self._failing_since > retries:
            return wait
        # Waiting as long as it has failed doubles the pause each time.
        return min(max(retry, now - self._failing_since), math.inf if wait is None else wait)

    def wait(self, seconds: float) -> None:
        """Returns early when something that was read changes, yet leaves time for changes to gather."""
        rest = min(_REST * self._thinking, 1.0, self.ctx.deadline.remaining)
        time.sleep(rest)
        self.ctx.informers.wait(seconds - rest)

    def finish(self) -> None:
        for sample in self._gauges:
            emit(sample)

    def _plan(self, orders: ActiveConfig) -> Plan:
        before, self._orders = self._orders, orders
        if before and (before.configuration, before.pause) != (orders.configuration, orders.pause):
            self.add([Tick()])
        if not orders.configuration or self.name not in orders.capabilities:
            return Plan()
        self.ctx = orders.brief(self._ports, self.ctx)
        started = time.thread_time()
        plan = plan_for(self.ctx, self.name, orders)
        self._thinking = time.thread_time() - started if before else 0.0
        if self.name not in orders.configuration.settings:
            is_clear = all(outcome.state == "done" for outcome in plan.outcomes)
            # A refused step is a failure, with bounded retries. Waiting for it would never end.
            goes_on = bool(plan.steps) and not self.ctx.failed_actions
            if goes_on or (is_clear and not plan.steps and not standing.retire(self.ctx, self.name)):
                plan.outcomes.append(waiting(self.name, "TearingDown", after=0.5))
        return plan

    def _apply(self, steps: Sequence[Step]) -> list[Result]:
        now, fresh, repeated = time.monotonic(), [], []
        for step in steps:
            refusal = self._refusals.get((step.subject, step.reason))
            if refusal and now < refusal[2] and _is_bound_to_fail(step, *refusal[:2]):
                repeated.append(refusal[1])
            else:
                fresh.append(step)
        results = apply(self.ctx, fresh)
        for step, result in zip(fresh, results, strict=True):
            if result.refused and result.outcome.after is None:
                self._refusals[step.subject, step.reason] = step, result, now + _REFUSAL_SECONDS
        return [*results, *repeated]


def _is_bound_to_fail(step: Step, refused: Step, result: Result) -> bool:
    """Admission goes by what is written, and RBAC only by where."""
    if result.refused and isinstance(result.refused[1], Forbidden):
        return list(map(str, step.actions)) == list(map(str, refused.actions))
    return step == refused


def _internal_error(name: str, error: Exception) -> Outcome:
    """The error's own text is left out, since it may quote a Secret."""
    kind = type(error).__name__
    log("ERROR", f"{kind} in {name}", traceback="".join(traceback.format_tb(error.__traceback__)))
    return failed(
        name, "InternalError", f"an unexpected {kind}", fix="Report it, with the traceback in the log."
    )
