"""One request of `glowplug warm`, from putting it to withdrawing it."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import cast

from glowplug.admin import deputy
from glowplug.admin.status import worth_telling
from glowplug.capabilities.warm.demand import requests
from glowplug.capabilities.warm.demand.requests import REQUESTS_NAME, Request
from glowplug.capabilities.warm.progress import Progress, progress
from glowplug.capabilities.warm.settings import WarmSettings
from glowplug.deadline import Deadline
from glowplug.errors import GlowplugError, OutOfTime, Unavailable
from glowplug.events.triggers import Tick
from glowplug.manager import active_config as standing
from glowplug.manager.capabilities import WARM, load
from glowplug.manager.connection import Connection
from glowplug.manager.loop import Run
from glowplug.reconcile.context import Cache, Context
from glowplug.reconcile.outcome import from_error
from glowplug.registry.reference import ImageRef

_LOOK_SECONDS = 1.0
_CLOSING_SECONDS = 10.0
_SKEW_SECONDS = 300  # The functions end a request by their own clock.


class Holding:
    """`person` is the connection whose writes wake the functions."""

    def __init__(self, connection: Connection, person: Connection, ctx: Context, ref: ImageRef) -> None:
        self._ports, self._person, self._ctx, self._ref = connection, person, ctx, ref
        self._key = uuid.uuid4().hex
        self._hint = deputy.written(ctx, REQUESTS_NAME)
        self._run: Run | None = None

    def begin(self) -> Progress:
        """How things stand before anything is asked for."""
        orders = standing.read(self._ctx)
        self._run = deputy.deputize(self._ports, self._ctx, orders, self._hint)
        found = self._look()
        if self._run and not found.rules and (configuration := orders.configuration):
            settings = cast(WarmSettings, configuration.settings[WARM])
            if configuration.producers or any(rule.source for rule in settings.rules):
                self._run.add([Tick()])  # The image may be in a source that no function has read yet.
                self._run.once()
                found = self._look()
        return found

    @contextmanager
    def asked(self) -> Iterator[None]:
        """Within this block, what the tag names now stays wanted."""
        until = self._ctx.clock() + self._ctx.deadline.remaining + _SKEW_SECONDS
        try:
            with self._person.open(self._ctx.deadline) as ctx:
                requests.put(ctx, self._key, Request(self._ref, until))
            yield
        finally:
            # A request that cannot be withdrawn runs out.
            with suppress(GlowplugError, OutOfTime), self._person.open(Deadline(_CLOSING_SECONDS)) as ctx:
                requests.withdraw(ctx, self._key)

    def follow(self, latest: Progress) -> Iterator[Progress]:
        """Goes on until it raises OutOfTime, through any outage."""
        while True:
            self._ctx.deadline.check()
            met = []
            if self._run:
                self._run.add([] if latest.is_answered else [self._hint])
                self._run.once()
                met = [o for o in self._run.outcomes if o.state == "failed" and o.subject == WARM]
            try:
                latest = self._look()
            except Unavailable as error:
                yield replace(latest, outcomes=[from_error(WARM, error)])
            else:
                yield replace(latest, outcomes=[*latest.outcomes, *met])
            self._ctx.informers.wait(_LOOK_SECONDS)

    def tidy(self) -> None:
        """Records and removes the finished Jobs, and drops the hold, in case no function is there to."""
        if self._run:
            with self._ports.open(Deadline(_CLOSING_SECONDS)) as ctx:
                deputy.settle(Run(self._ports, ctx, WARM, [self._hint], ""))

    def _look(self) -> Progress:
        orders = standing.read(self._ctx)
        if orders.fault and not orders.configuration:
            raise GlowplugError(orders.fault.message, reason=orders.fault.reason, fix=orders.fault.fix)
        if not orders.configuration or WARM not in orders.configuration.settings:
            return Progress((), 0)
        ctx = orders.brief(self._ports, replace(self._ctx, memo={}, cache=Cache()))
        found = progress(load(WARM).observe(ctx, orders.configuration.settings[WARM]), self._key, self._ref)
        return replace(found, outcomes=worth_telling(found.outcomes))
