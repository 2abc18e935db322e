"""A plan, and how it is applied."""

from collections.abc import Sequence

from msgspec import Struct, field

from glowplug.cluster.errors import Conflict
from glowplug.cluster.kinds import ObjectRef
from glowplug.errors import GlowplugError, OutOfTime
from glowplug.parallel import each
from glowplug.reconcile.actions import Action
from glowplug.reconcile.context import Context
from glowplug.reconcile.metrics import Sample, emit
from glowplug.reconcile.outcome import OUT_OF_TIME, RACED, Outcome, from_error, waiting

# Time enough for a watch to bring the write that won the race.
_RACE_SECONDS = 0.3


class Step(Struct, frozen=True):
    """Actions that run in order, and stop at the first that fails. A plan's steps run side by side."""

    subject: str

    reason: str
    """What the log and the Event say once it is done, such as "SecretRenewed"."""

    actions: Sequence[Action]
    message: str = ""

    about: ObjectRef | None = None
    """The object that gets a Kubernetes Event. A step that only saves a record has none."""

    samples: Sequence[Sample] = ()
    """Metrics to emit once it is done."""


class Plan(Struct):
    """What to change, and how things stand apart from those changes.

    Another pass follows only if an outcome has an `after`, or a step loses a race or can be retried.
    """

    steps: list[Step] = field(default_factory=list)
    outcomes: list[Outcome] = field(default_factory=list)

    samples: list[Sample] = field(default_factory=list)
    """Gauges. Those of an invocation's last pass are emitted."""

    def __iadd__(self, other: "Plan") -> "Plan":
        self.steps += other.steps
        self.outcomes += other.outcomes
        self.samples += other.samples
        return self


class StepResult(Struct, frozen=True):
    outcome: Outcome
    failed_action: Action | None = None
    error: GlowplugError | None = None

    @property
    def is_done(self) -> bool:
        return self.outcome.state == "done"


def apply(ctx: Context, steps: Sequence[Step]) -> list[StepResult]:
    return each(lambda step: _run(ctx, step), steps)


def _run(ctx: Context, step: Step) -> StepResult:
    for action in step.actions:
        try:
            action.run(ctx)
        except Conflict:
            message = f"{action}: it has changed"
            return StepResult(waiting(step.subject, RACED, message, after=_RACE_SECONDS))
        except OutOfTime:
            return StepResult(waiting(step.subject, OUT_OF_TIME, after=0))
        except GlowplugError as error:
            outcome = from_error(step.subject, error, step.about)
            return StepResult(outcome, action, error)

    for sample in step.samples:
        emit(sample)
    return StepResult(Outcome("done", step.subject, step.reason, step.message, about=step.about))
