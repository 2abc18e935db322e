"""Keeps a step that the API server has just refused from being sent again at every pass."""

import time
from collections.abc import Sequence

from msgspec import Struct

from glowplug.cluster.errors import Forbidden
from glowplug.reconcile.context import Context
from glowplug.reconcile.plan import Step, StepResult, apply

_REMEMBER_SECONDS = 10.0


class _Refusal(Struct, frozen=True):
    step: Step
    result: StepResult
    expires: float

    def applies_to(self, step: Step) -> bool:
        if time.monotonic() >= self.expires:
            return False
        if isinstance(self.result.error, Forbidden):
            # RBAC looks only at the verb and the target. Admission also looks at the content.
            return _targets(step) == _targets(self.step)
        return step == self.step


class Refusals:
    def __init__(self) -> None:
        self._latest: dict[tuple[str, str], _Refusal] = {}

    def apply(self, ctx: Context, steps: Sequence[Step]) -> list[StepResult]:
        """Runs the steps. One that was refused a moment ago is not run, and gets the same result."""
        to_run = []
        repeated_results = []
        for step in steps:
            refusal = self._latest.get((step.subject, step.reason))
            if refusal and refusal.applies_to(step):
                repeated_results.append(refusal.result)
            else:
                to_run.append(step)

        expires = time.monotonic() + _REMEMBER_SECONDS
        results = apply(ctx, to_run)
        for step, result in zip(to_run, results, strict=True):
            needs_a_person = result.error is not None and result.outcome.after is None
            if needs_a_person:
                self._latest[step.subject, step.reason] = _Refusal(step, result, expires)
        return results + repeated_results


def _targets(step: Step) -> list[str]:
    return [str(action) for action in step.actions]
