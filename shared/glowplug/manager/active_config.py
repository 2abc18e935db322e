"""What Glowplug has been told to do: the configuration in force, and whether it is paused."""

from contextlib import suppress
from dataclasses import dataclass, replace

from glowplug.cluster.errors import Conflict
from glowplug.cluster.kinds import CONFIG_MAP, ObjectRef
from glowplug.config.document import ConfigError
from glowplug.errors import GlowplugError
from glowplug.manager import records
from glowplug.manager.capabilities import CAPABILITIES, load
from glowplug.manager.configuration import CONFIG_KEY, CONFIG_NAME, Configuration, parse
from glowplug.manager.connection import Connection
from glowplug.manager.records import CONTROL, PAUSE, Control, Pause
from glowplug.reconcile.context import Context
from glowplug.reconcile.demand import Demand
from glowplug.reconcile.outcome import Outcome, failed
from glowplug.reconcile.records import Record

SUBJECT = "configuration"

_INSTALL = "Install it: glowplug init config.yaml | kubectl apply -f -"


@dataclass(frozen=True)
class ActiveConfig:
    configuration: Configuration | None  # The current one, or else the last that was valid.
    fault: Outcome | None  # What is wrong with the current one.
    pause: Pause | None
    control: Record[Control]

    @property
    def capabilities(self) -> list[str]:
        """Those that are on, and those that are yet to be torn down."""
        if not self.configuration:
            return []
        wanted = {*self.configuration.settings, *self.control.value.active}
        return [name for name in CAPABILITIES if name in wanted]

    @property
    def are_new(self) -> bool:
        return self._as_stored() != self.control.value

    def store(self, ctx: Context) -> None:
        """Comes before any pass, so that whatever a capability makes is torn down when its key goes."""
        records.write(ctx, self.control, self._as_stored())

    def brief(self, connection: Connection, ctx: Context) -> Context:
        """`ctx`, with what these orders add to it."""
        configuration = self.configuration
        if not configuration:
            return ctx
        if ctx.common is not configuration.common:
            registry = connection.registry(configuration.common, ctx.deadline)
            ctx = replace(ctx, common=configuration.common, registry=registry)

        def demands() -> list[Demand]:
            producers = ((load(name), configuration.settings[name]) for name in configuration.producers)
            return [found for feeder, settings in producers for found in feeder.demands(ctx, settings)]

        return replace(ctx, paused=self.pause is not None, demands=demands)

    def _as_stored(self) -> Control:
        if not self.configuration:
            return self.control.value
        active = {*self.control.value.active, *self.configuration.settings}
        return Control(self.configuration.text, tuple(sorted(active)))


def read(ctx: Context) -> ActiveConfig:
    # The record is read first, so a write of it can never bring back an older configuration.
    control = records.read(ctx, CONTROL)
    pause = records.read(ctx, PAUSE)
    paused = pause.value if pause.version else None
    body = ctx.informers.get(CONFIG_MAP, ctx.namespace, CONFIG_NAME)
    try:
        if body is None:
            message = f"there is no ConfigMap {ctx.namespace}/{CONFIG_NAME}"
            raise GlowplugError(message, reason="NoConfiguration", fix=_INSTALL)
        if CONFIG_KEY not in (body.get("data") or {}):
            message = f"the ConfigMap {ctx.namespace}/{CONFIG_NAME} has no key {CONFIG_KEY}"
            raise GlowplugError(message, reason="NoConfiguration", fix=_INSTALL)
        return ActiveConfig(parse(body["data"][CONFIG_KEY]), None, paused, control)
    except GlowplugError as error:
        about = ObjectRef.to(CONFIG_MAP, body) if body else None
        fault = failed(SUBJECT, error.reason, str(error), fix=error.fix, about=about)
    with suppress(ConfigError):
        return ActiveConfig(parse(control.value.config), fault, paused, control)
    return ActiveConfig(None, fault, paused, control)


def retire(ctx: Context, capability: str) -> bool:
    """Forgets a capability that has been torn down. False if the record changed meanwhile."""
    control = records.read(ctx, CONTROL)
    active = tuple(name for name in control.value.active if name != capability)
    try:
        records.write(ctx, control, replace(control.value, active=active))
    except Conflict:
        records.reread(ctx, control)
        return False
    return True
