"""`glowplug warm`: puts one request into the cluster, follows its progress, and withdraws it."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from glowplug.admin import local_warm
from glowplug.admin.status import without_bookkeeping
from glowplug.capabilities.warm.demand import requests
from glowplug.capabilities.warm.progress import Progress, progress
from glowplug.capabilities.warm.settings import WarmSettings
from glowplug.deadline import Deadline
from glowplug.errors import GlowplugError, OutOfTime
from glowplug.events.triggers import Tick, Trigger
from glowplug.manager import active_config
from glowplug.manager.active_config import ActiveConfig
from glowplug.manager.capabilities import WARM
from glowplug.manager.connection import Connection
from glowplug.manager.limits import Limits
from glowplug.manager.loop import reconcile, single_pass
from glowplug.manager.passes import PassResult, Request
from glowplug.reconcile.context import Context, Mode
from glowplug.reconcile.outcome import Outcome
from glowplug.registry.reference import ImageRef

_EVERY_SECOND = Limits(longest_sleep=1.0, until_stopped=True)
_CLOSING_SECONDS = 10.0
# The functions end a request by their own clock, which may be ahead of this machine's.
_CLOCK_SKEW_SECONDS = 300


class WarmCommand:
    def __init__(self, connection: Connection, as_person: Connection, ctx: Context, image: ImageRef) -> None:
        """`as_person` is the connection whose writes trigger the functions."""
        self._connection = connection
        self._as_person = as_person
        self._ctx = ctx
        self._image = image
        self._key = uuid.uuid4().hex
        self._request_written = local_warm.config_map_written(ctx, requests.REQUESTS_NAME)
        self._may_reconcile = False

    def begin(self) -> Progress:
        """How things stand before anything is requested."""
        config = active_config.read(self._ctx)
        if config.error and not config.configuration:
            raise _as_error(config.error)
        self._may_reconcile = local_warm.is_allowed(self._ctx, config)
        if self._may_reconcile:
            active_config.activate(self._ctx, event_id="")

        current = self._progress(self._observe())
        if self._may_reconcile and not current.rules and _has_sources(config):
            # The image may be in a source that no function has read yet.
            single_pass(self._ctx, Request(WARM, Mode.FULL, [Tick()]))
            current = self._progress(self._observe())
        return current

    @contextmanager
    def requested(self) -> Iterator[None]:
        """Within this block, the digest that the tag names now stays wanted."""
        until = self._ctx.clock() + self._ctx.deadline.remaining + _CLOCK_SKEW_SECONDS
        try:
            with self._as_person.open(self._ctx.deadline) as ctx:
                requests.put(ctx, self._key, requests.WarmRequest(self._image, until))
            yield
        finally:
            # A request that cannot be withdrawn expires.
            with suppress(GlowplugError, OutOfTime), self._as_person.open(Deadline(_CLOSING_SECONDS)) as ctx:
                requests.withdraw(ctx, self._key)

    def follow(self, latest: Progress) -> Iterator[Progress]:
        """Yields the progress after each pass until the deadline, through any outage."""

        def remind_until_answered() -> list[Trigger]:
            return [] if latest.is_answered else [self._request_written]

        request = Request(WARM, Mode.STATUS)
        if self._may_reconcile:
            request = Request(WARM, Mode.FULL, [self._request_written])

        for result in reconcile(self._ctx, request, _EVERY_SECOND, inbox=remind_until_answered):
            # A pass that writes sees only what its trigger points to, and sees that before its own writes.
            observed = self._observe() if self._may_reconcile else result
            if observed.error and observed.error.after is not None:
                yield replace(latest, outcomes=without_bookkeeping([observed.error]))
                continue
            latest = self._progress(observed)
            own_failure = [result.error] if result.error else []
            yield replace(latest, outcomes=without_bookkeeping([*latest.outcomes, *own_failure]))

    def clean_up(self) -> None:
        """Records and removes the finished Jobs, and drops the pin, in case no function is there to do it."""
        if not self._may_reconcile:
            return
        # The next tick does this too, so a failure here does not change the command's result.
        with suppress(GlowplugError, OutOfTime), self._connection.open(Deadline(_CLOSING_SECONDS)) as ctx:
            local_warm.run(ctx, [self._request_written])

    def _observe(self) -> PassResult:
        return single_pass(self._ctx, Request(WARM, Mode.STATUS))

    def _progress(self, observed: PassResult) -> Progress:
        if observed.error:
            raise _as_error(observed.error)
        is_warm_off = observed.snapshot is None
        if is_warm_off:
            return Progress((), 0)
        current = progress(observed.snapshot, self._key, self._image)
        return replace(current, outcomes=without_bookkeeping(current.outcomes))


def _has_sources(config: ActiveConfig) -> bool:
    """Whether some images come from the cluster, and not from a list in the configuration."""
    if config.configuration and config.configuration.producers:
        return True
    settings = config.settings[WARM]
    assert isinstance(settings, WarmSettings)
    return any(rule.source for rule in settings.rules)


def _as_error(outcome: Outcome) -> GlowplugError:
    return GlowplugError(outcome.message, reason=outcome.reason, fix=outcome.fix)
