"""For `doctor`: gets a token for every registry that is listed or asked for, and throws it away."""

from collections.abc import Iterator

from glowplug.capabilities.pullsecrets.observe import observe
from glowplug.capabilities.pullsecrets.settings import PullSecretSettings
from glowplug.capabilities.pullsecrets.tokens import Source
from glowplug.cluster.units import show_duration
from glowplug.errors import GlowplugError
from glowplug.reconcile.context import Context
from glowplug.reconcile.outcome import Outcome, done, failed, from_error


def checks(ctx: Context, settings: PullSecretSettings) -> Iterator[Outcome]:
    for host in observe(ctx, settings).hosts:
        if isinstance(host.source, GlowplugError):
            yield from_error(host.subject, host.source)
        elif host.source:
            yield _try(ctx, host.subject, host.source)


def _try(ctx: Context, subject: str, source: Source) -> Outcome:
    try:
        life = source.token().expires - ctx.clock()
    except GlowplugError as error:
        fix = error.fix or "Check that AWS can be reached from here."
        if source.rule.identity:
            fix += (
                " This check used the identity of the shell that it ran in, which may not be the function's."
            )
        return failed(subject, error.reason, str(error), fix=fix)
    if life <= 0:
        return failed(
            subject, "Expired", "ECR's new token has expired already", fix="Check this machine's clock."
        )
    return done(subject, "TokenIssued", f"it lasts {show_duration(life)}")
