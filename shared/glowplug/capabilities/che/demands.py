"""Gives `warm` its image sets. This runs in warm's pass, side by side with the one that copies Secrets."""

import time

from glowplug.capabilities.che.native import awaits_copy, demands_of
from glowplug.capabilities.che.observe import read_clusters, read_secrets, read_served
from glowplug.capabilities.che.settings import CheSettings
from glowplug.cluster.kinds import SECRET
from glowplug.reconcile.context import Context
from glowplug.reconcile.demand import Demand

_COPY_SECONDS = 8.0  # After that, warm tries without the login, and says what came of it.
_POLL_SECONDS = 0.1


def feed(ctx: Context, settings: CheSettings) -> list[Demand]:
    served = read_served(ctx, settings, read_clusters(ctx))
    secrets = read_secrets(ctx, settings, served)
    # A pull that started a moment before its login arrived would fail, and then back off.
    until = time.monotonic() + _COPY_SECONDS
    for secret in secrets:
        copy = secret.copy
        while awaits_copy(secret, copy) and time.monotonic() < until:
            ctx.deadline.sleep(_POLL_SECONDS)
            copy = ctx.cluster.get(SECRET, ctx.namespace, secret.record.name)
    return [found for each in served for found in demands_of(each, secrets)]
