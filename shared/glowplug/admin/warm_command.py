"""`glowplug warm`: puts its requests into the cluster, follows their progress, and withdraws them."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from msgspec.structs import replace

from glowplug.admin import local_warm
from glowplug.admin.status import without_bookkeeping
from glowplug.capabilities.warm.auto.settings import AutoSettings
from glowplug.capabilities.warm.demand import requests
from glowplug.capabilities.warm.demand.requests import WarmRequest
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

_EVERY_SECOND = Limits(longest_sleep=1.0, until_stopped=True)
_CLOSING_SECONDS = 10.0
# The functions end a request by their own clock, which may be ahead of this machine's.
_CLOCK_SKEW_SECONDS = 300


class WarmCommand:
    def __init__(self, connection: Connection, as_person: Connection, ctx: Context) -> None:
        """`as_person` is the connection whose writes trigger the functions."""
        self._connection = connection
        self._as_person = as_person
        self._ctx = ctx
        self._config = active_config.read(ctx)
        if self._config.error and not self._config.configuration:
            raise _as_error(self._config.error)
        self._requests: dict[str, WarmRequest] = {}
        self._request_written = local_warm.config_map_written(ctx, requests.REQUESTS_NAME)
        self._may_reconcile = False

    @property
    def auto(self) -> AutoSettings | None:
        settings = self._config.settings.get(WARM)
        return settings.auto if isinstance(settings, WarmSettings) else None

    def begin(self, wanted: Sequence[WarmRequest]) -> list[Progress]:
        """How things stand before anything is requested."""
        self._requests = {uuid.uuid4().hex: request for request in wanted}
        self._may_reconcile = local_warm.is_allowed(self._ctx, self._config)
        if self._may_reconcile:
            active_config.activate(self._ctx, event_id="")

        current = self._progress(self._observe())
        has_uncovered = any(one.is_not_covered for one in current)
        if self._may_reconcile and has_uncovered and _has_sources(self._config):
            # The image may be in a source that no function has read yet.
            single_pass(self._ctx, Request(WARM, Mode.FULL, [Tick()]))
            current = self._progress(self._observe())
        return current

    @contextmanager
    def requested(self) -> Iterator[None]:
        """Within this block, the digests that the tags name now stay wanted."""
        until = self._ctx.clock() + self._ctx.deadline.remaining + _CLOCK_SKEW_SECONDS
        dated = {key: replace(request, until=until) for key, request in self._requests.items()}
        try:
            with self._as_person.open(self._ctx.deadline) as ctx:
                requests.put(ctx, dated)
            yield
        finally:
            # A request that cannot be withdrawn expires.
            with suppress(GlowplugError, OutOfTime), self._as_person.open(Deadline(_CLOSING_SECONDS)) as ctx:
                requests.withdraw(ctx, dated)

    def follow(self, latest: Sequence[Progress]) -> Iterator[list[Progress]]:
        """Yields the progress after each pass until the deadline, through any outage."""

        def remind_until_answered() -> list[Trigger]:
            return [] if all(one.is_answered for one in latest) else [self._request_written]

        request = Request(WARM, Mode.STATUS)
        if self._may_reconcile:
            request = Request(WARM, Mode.FULL, [self._request_written])

        for result in reconcile(self._ctx, request, _EVERY_SECOND, inbox=remind_until_answered):
            # A pass that writes sees only what its trigger points to, and sees that before its own writes.
            observed = self._observe() if self._may_reconcile else result
            if observed.error and observed.error.after is not None:
                yield [replace(one, outcomes=without_bookkeeping([observed.error])) for one in latest]
                continue
            latest = self._progress(observed)
            own_failure = [result.error] if result.error else []
            yield [
                replace(one, outcomes=without_bookkeeping([*one.outcomes, *own_failure])) for one in latest
            ]

    def clean_up(self) -> None:
        """Records and removes the finished Jobs, and drops the pin, in case no function is there to do it."""
        if not self._may_reconcile:
            return
        # The next tick does this too, so a failure here does not change the command's result.
        with suppress(GlowplugError, OutOfTime), self._connection.open(Deadline(_CLOSING_SECONDS)) as ctx:
            local_warm.run(ctx, [self._request_written])

    def _observe(self) -> PassResult:
        return single_pass(self._ctx, Request(WARM, Mode.STATUS))

    def _progress(self, observed: PassResult) -> list[Progress]:
        if observed.error:
            raise _as_error(observed.error)
        is_warm_off = observed.snapshot is None
        if is_warm_off:
            return [Progress(request.ref) for request in self._requests.values()]
        return progress(observed.snapshot, self._requests)


def _has_sources(config: ActiveConfig) -> bool:
    """Whether some images come from the cluster, and not from a list in the configuration."""
    if config.configuration and config.configuration.producers:
        return True
    settings = config.settings[WARM]
    assert isinstance(settings, WarmSettings)
    return bool(settings.auto) or any(rule.source for rule in settings.rules)


def _as_error(outcome: Outcome) -> GlowplugError:
    return GlowplugError(outcome.message, reason=outcome.reason, fix=outcome.fix)
