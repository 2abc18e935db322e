"""Teardown is a pass over the whole cluster in which no namespace is to have anything."""

from dataclasses import replace

from glowplug.capabilities.pullsecrets import records
from glowplug.capabilities.pullsecrets.observe import observe
from glowplug.capabilities.pullsecrets.plan import plan
from glowplug.capabilities.pullsecrets.settings import PullSecretSettings
from glowplug.events.triggers import Tick
from glowplug.reconcile.context import Context
from glowplug.reconcile.plan import Plan


def teardown(ctx: Context) -> Plan:
    if not records.HOST.read_all(ctx) and not records.ACCOUNTS.read(ctx, records.ACCOUNTS_NAME).version:
        return Plan()
    planned = plan(observe(replace(ctx, triggers=(Tick(),)), PullSecretSettings(registries=())))
    return Plan(planned.steps, [outcome for outcome in planned.outcomes if outcome.state != "done"])
