"""Lets a command reconcile `warm` by itself, so that it works even when the functions are down."""

from collections.abc import Sequence
from itertools import islice

from glowplug.admin import access, install
from glowplug.cluster.kinds import CONFIG_MAP
from glowplug.events.triggers import Change, Trigger
from glowplug.manager import active_config
from glowplug.manager.active_config import ActiveConfig
from glowplug.manager.capabilities import WARM
from glowplug.manager.limits import WITHOUT_WAITING
from glowplug.manager.loop import reconcile
from glowplug.manager.passes import Request
from glowplug.reconcile.context import Context, Mode
from glowplug.reconcile.outcome import Outcome
from glowplug.reconcile.ownership import CORE

_MOST_PASSES = 10


def config_map_written(ctx: Context, name: str) -> Change:
    """The trigger that the functions get when a command writes this ConfigMap."""
    return Change("patch", CONFIG_MAP.group, CONFIG_MAP.plural, ctx.namespace, name)


def is_allowed(ctx: Context, config: ActiveConfig) -> bool:
    """Whether `warm` is on, and the caller has every permission that the functions need for it."""
    if not config.configuration or not config.is_on(WARM):
        return False
    permissions = install.permissions(config.configuration, ctx.namespace)
    return not access.missing_permissions(ctx.cluster, permissions[CORE] + permissions[WARM])


def run(ctx: Context, triggers: Sequence[Trigger]) -> Sequence[Outcome]:
    """Does what can be done without waiting for a Job."""
    config = active_config.activate(ctx, event_id="")
    passes = reconcile(ctx, Request(WARM, Mode.FULL, triggers, config), WITHOUT_WAITING)
    results = list(islice(passes, _MOST_PASSES))
    return results[-1].summary
