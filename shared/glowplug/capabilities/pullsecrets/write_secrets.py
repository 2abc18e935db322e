"""The action that gets one token for a registry, and writes it to every namespace that needs it."""

import math
from collections import defaultdict
from collections.abc import Sequence
from threading import Lock
from typing import Literal

from msgspec import Struct

from glowplug.capabilities.pullsecrets import secret
from glowplug.capabilities.pullsecrets.batch import Failures, raise_failures, try_all
from glowplug.capabilities.pullsecrets.metrics import CREATED, EXPIRY, RENEWALS
from glowplug.capabilities.pullsecrets.secret import ExistingSecret
from glowplug.capabilities.pullsecrets.token_provider import AnyProvider, Token
from glowplug.cluster.errors import Conflict, NotFound
from glowplug.cluster.kinds import SECRET, Json
from glowplug.errors import GlowplugError, OutOfTime, Unavailable
from glowplug.reconcile.actions import Action, Apply, Delete, Patch
from glowplug.reconcile.context import Context
from glowplug.reconcile.metrics import emit, emit_counts
from glowplug.wording import some

Purpose = Literal["create", "renew", "repair", "adopt"]

# RBAC that is limited to named Secrets allows no POST, so they are created by server-side apply. No Secret
# has this resourceVersion, so the apply fails if someone else has created one in the meantime.
_ONLY_IF_ABSENT = "1"


class IssuerUnavailable(Unavailable):
    after = 60.0
    """The provider has retried already, so the next try is left to the next tick."""


class TokenCache:
    """Asks each provider once in an invocation. A failure is remembered just as a token is."""

    def __init__(self) -> None:
        self._providers: dict[str, AnyProvider] = {}
        self._answers: dict[str, Token | GlowplugError] = {}

    def token(self, ctx: Context, provider: AnyProvider) -> Token:
        host = provider.rule.host
        # The provider differs if the rule or the stored keys have changed since the last pass.
        if self._providers.get(host) != provider:
            ctx.deadline.check()
            self._answers[host] = _token_or_error(provider)
            self._providers[host] = provider
        answer = self._answers[host]
        if isinstance(answer, GlowplugError):
            raise answer
        return answer


def _token_or_error(provider: AnyProvider) -> Token | GlowplugError:
    try:
        return provider.token(provider.rule.host)
    except Unavailable as error:
        return _unavailable(provider, str(error))
    except GlowplugError as error:
        return error


def _unavailable(provider: AnyProvider, message: str) -> IssuerUnavailable:
    fix = f"Check that {provider.issuer} can be reached from the function. The next tick tries again."
    return IssuerUnavailable(message, reason=provider.unavailable_reason, fix=fix)


class RenewalCounter:
    """Counts one renewal for an invocation, however many registries it renews."""

    def __init__(self) -> None:
        self._lock = Lock()
        self._has_counted = False

    def count(self) -> None:
        with self._lock:
            if not self._has_counted:
                self._has_counted = True
                emit(RENEWALS.of())


class Write(Struct, frozen=True):
    namespace: str
    purpose: Purpose
    existing: ExistingSecret | None = None

    def replaces_valid_token(self, now: float) -> bool:
        if self.existing is None or self.existing.token is None:
            return False
        return self.existing.expires > now


class WriteSecrets(Action, frozen=True):
    """The token is fetched only when this runs, so neither a plan nor a dry run can show it."""

    provider: AnyProvider
    writes: Sequence[Write]

    covers_all_namespaces: bool
    """Metrics about the whole cluster are emitted only if the pass has read all of it."""

    others_expire: float = math.inf
    """The earliest expiry among this registry's Secrets that need no write."""

    @property
    def host(self) -> str:
        return self.provider.rule.host

    def run(self, ctx: Context) -> None:
        try:
            token = ctx.cache.get(TokenCache).token(ctx, self.provider)
            self._refuse_useless_token(token, ctx.clock())
        except (GlowplugError, OutOfTime):
            self._emit_expiry(ctx, unwritten=self.writes)
            raise

        shared = secret.shared_fields(
            host=self.host,
            token=token,
            own_namespace=ctx.namespace,
            principal_hash=self.provider.principal_hash,
            now=ctx.clock(),
        )
        by_namespace = {write.namespace: write for write in self.writes}
        failures = try_all(by_namespace, lambda write: self._write(ctx, write, shared))

        written = [write for write in self.writes if write.namespace not in failures]
        unwritten = [by_namespace[namespace] for namespace in failures]
        self._emit_counts(ctx, written, failures)
        self._emit_expiry(ctx, unwritten, token.expires if written else math.inf)
        raise_failures(failures)

    def preview(self) -> Json:
        namespaces: dict[str, list[str]] = defaultdict(list)
        for write in self.writes:
            namespaces[write.purpose].append(write.namespace)
        return dict(namespaces)

    @property
    def summary(self) -> str:
        parts = []
        for purpose, namespaces in self.preview().items():
            parts.append(f"{purpose} in {some(namespaces)}")
        return "; ".join(parts)

    def __str__(self) -> str:
        return f"write Secret {self.host} with a new token: {self.summary}"

    def _refuse_useless_token(self, token: Token, now: float) -> None:
        """A token that cannot work must not replace one that still does."""
        if not token.password:
            raise _unavailable(self.provider, f"{self.provider.issuer} sent a token without a password")
        if token.expires <= now and any(write.replaces_valid_token(now) for write in self.writes):
            raise _unavailable(self.provider, f"{self.provider.issuer} sent a token that has expired already")

    def _write(self, ctx: Context, write: Write, shared: Json) -> None:
        fields = secret.fields_for(write.namespace, shared)
        existing = write.existing
        if existing and existing.is_patchable:
            Patch(existing.target, fields, existing.version).run(ctx)
            return
        if existing:
            Delete(existing.target, existing.version).run(ctx)
        self._create(ctx, write.namespace, fields)

    def _create(self, ctx: Context, namespace: str, fields: Json) -> None:
        body = {
            "apiVersion": SECRET.api_version,
            "kind": SECRET.name,
            "metadata": {
                **fields["metadata"],
                "namespace": namespace,
                "name": self.host,
                "resourceVersion": _ONLY_IF_ABSENT,
            },
            "type": secret.TYPE,
            "data": fields["data"],
        }
        try:
            Apply(SECRET, body).run(ctx)
        except GlowplugError as error:
            namespace_is_gone = isinstance(error, NotFound) or "is being terminated" in str(error)
            if namespace_is_gone:
                raise Conflict("the namespace is gone") from None
            raise

    def _emit_counts(self, ctx: Context, written: Sequence[Write], failures: Failures) -> None:
        samples = [CREATED.of(namespace=write.namespace, name=self.host) for write in written]
        emit_counts(samples)

        has_renewed = any(write.purpose == "renew" for write in written)
        # The invocation that finishes an interrupted renewal is the one that counts it.
        was_interrupted = any(isinstance(error, OutOfTime) for error in failures.values())
        if self.covers_all_namespaces and has_renewed and not was_interrupted:
            ctx.cache.get(RenewalCounter).count()

    def _emit_expiry(self, ctx: Context, unwritten: Sequence[Write], new_expiry: float = math.inf) -> None:
        earliest = min(self.others_expire, new_expiry)
        for write in unwritten:
            if write.existing:
                earliest = min(earliest, write.existing.expires)
        if self.covers_all_namespaces and earliest < math.inf:
            seconds_left = round(earliest - ctx.clock())
            emit(EXPIRY.of(seconds_left, registry=self.host))
