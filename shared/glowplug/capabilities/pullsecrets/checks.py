"""What `glowplug doctor` tries: it gets a token for every registry in use, and throws it away."""

from collections.abc import Iterator

from glowplug.capabilities.pullsecrets.observe import observe
from glowplug.capabilities.pullsecrets.settings import PullSecretSettings
from glowplug.capabilities.pullsecrets.token_provider import AnyProvider
from glowplug.cluster.units import show_duration
from glowplug.errors import GlowplugError
from glowplug.reconcile.context import Context
from glowplug.reconcile.outcome import Outcome, done, failed, from_error


def checks(ctx: Context, settings: PullSecretSettings) -> Iterator[Outcome]:
    snapshot = observe(ctx, settings)
    for registry in snapshot.registries:
        if isinstance(registry.provider, GlowplugError):
            yield from_error(registry.subject, registry.provider)
        elif registry.provider:
            yield _try_to_get_token(ctx, registry.subject, registry.provider)


def _try_to_get_token(ctx: Context, subject: str, provider: AnyProvider) -> Outcome:
    try:
        token = provider.token(provider.rule.host)
    except GlowplugError as error:
        fix = error.fix or f"Check that {provider.issuer} can be reached from here."
        if not provider.rule.needs_stored_keys:
            fix += " This check used the identity of your shell, which may not be the function's."
        return failed(subject, error.reason, str(error), fix=fix)

    lifetime = token.expires - ctx.clock()
    if lifetime <= 0:
        message = "the new token has expired already"
        return failed(subject, "Expired", message, fix="Check this machine's clock.")
    return done(subject, "TokenIssued", f"it lasts {show_duration(lifetime)}")
