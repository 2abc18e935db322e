"""Writes to many namespaces as one step, in which a namespace that fails stops no other."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeVar

from glowplug.capabilities.pullsecrets import secret
from glowplug.capabilities.pullsecrets.metrics import CREATED, EXPIRY, RENEWALS
from glowplug.capabilities.pullsecrets.secret import Held
from glowplug.capabilities.pullsecrets.tokens import Source
from glowplug.clouds.aws.ecr import EcrToken
from glowplug.cluster.errors import Conflict, NotFound
from glowplug.cluster.kinds import SECRET, Json
from glowplug.errors import GlowplugError, OutOfTime, Unavailable
from glowplug.parallel import each
from glowplug.reconcile.actions import Action, Apply, Delete, Patch
from glowplug.reconcile.context import Context
from glowplug.reconcile.metrics import emit, emit_counts
from glowplug.wording import some

T = TypeVar("T")

Why = Literal["create", "renew", "repair", "adopt"]
_Failures = Mapping[str, GlowplugError | OutOfTime]

# RBAC that names Secrets allows no POST. An apply creates them, and with a version that no Secret has, it
# overwrites none that has appeared meanwhile.
_ONLY_IF_ABSENT = "1"


class AwsUnavailable(Unavailable):
    reason = "AwsUnavailable"
    fix = "Check that AWS can be reached from the function. The next tick tries again."
    after = 60.0  # The SDK has retried already.


@dataclass(frozen=True)
class Each(Action):
    """Actions by the name to report them under."""

    summary: str
    actions: Mapping[str, Action] = field(repr=False)

    def run(self, ctx: Context) -> None:
        _raise_for(_attempt(self.actions, lambda action: action.run(ctx)))

    def preview(self) -> Json:
        return {name: action.preview() or str(action) for name, action in self.actions.items()}

    def __str__(self) -> str:
        return self.summary


@dataclass(frozen=True, slots=True)
class Write:
    namespace: str
    why: Why
    held: Held | None = None


@dataclass(frozen=True)
class Deliver(Action):
    """Gets one token and writes it everywhere. Only here does a token exist, so no plan can show one."""

    source: Source
    writes: Sequence[Write] = field(repr=False)
    whole: bool
    others_expire: float = math.inf  # The first of the Secrets that are not written.

    @property
    def host(self) -> str:
        return self.source.rule.host

    def run(self, ctx: Context) -> None:
        left, expiries = list(self.writes), [self.others_expire]
        try:
            token = self._token(ctx)
            content = secret.content(self.host, token, ctx.namespace, self.source.mark, ctx.clock())
            failures = _attempt({w.namespace: w for w in self.writes}, lambda w: self._write(ctx, w, content))
            left = [write for write in self.writes if write.namespace in failures]
            expiries += [token.expires] if len(left) < len(self.writes) else []
            self._count(ctx, failures)
            _raise_for(failures)
        finally:
            soonest = min(expiries + [write.held.expires for write in left if write.held])
            if self.whole and soonest < math.inf:
                emit(EXPIRY.of(round(soonest - ctx.clock()), registry=self.host))

    def preview(self) -> Json:
        namespaces = defaultdict(list)
        for write in self.writes:
            namespaces[write.why].append(write.namespace)
        return {str(why): names for why, names in namespaces.items()}

    @property
    def summary(self) -> str:
        return "; ".join(f"{why} in {some(names)}" for why, names in self.preview().items())

    def __str__(self) -> str:
        return f"write Secret {self.host} with a new token: {self.summary}"

    def _token(self, ctx: Context) -> EcrToken:
        """The answer, good or bad, serves every pass of this invocation."""
        if self.source not in ctx.memo:
            ctx.deadline.check()
            try:
                ctx.memo[self.source] = self.source.token()
            except GlowplugError as error:
                ctx.memo[self.source] = (
                    AwsUnavailable(str(error)) if isinstance(error, Unavailable) else error
                )
        answer: EcrToken | GlowplugError = ctx.memo[self.source]
        if isinstance(answer, GlowplugError):
            raise answer
        return answer

    def _write(self, ctx: Context, write: Write, shared: Json) -> None:
        held, content = write.held, secret.placed(shared, write.namespace)
        if held and held.patchable:
            return Patch(held.target, content, held.version).run(ctx)
        if held:
            Delete(held.target, held.version).run(ctx)
        place = {"namespace": write.namespace, "name": self.host, "resourceVersion": _ONLY_IF_ABSENT}
        head = {"apiVersion": SECRET.api_version, "kind": SECRET.name, "type": secret.TYPE}
        try:
            return Apply(SECRET, {**head, **content, "metadata": {**content["metadata"], **place}}).run(ctx)
        except GlowplugError as error:
            if isinstance(error, NotFound) or "is being terminated" in str(error):
                raise Conflict("the namespace is gone") from None
            raise

    def _count(self, ctx: Context, failures: _Failures) -> None:
        written = [write for write in self.writes if write.namespace not in failures]
        emit_counts([CREATED.of(namespace=write.namespace, name=self.host) for write in written])
        is_cut = any(isinstance(error, OutOfTime) for error in failures.values())
        renewed = self.whole and not is_cut and any(write.why == "renew" for write in written)
        if renewed and ctx.memo.setdefault(RENEWALS, self) is self:  # Once, however many registries renew.
            emit(RENEWALS.of())


def _attempt(items: Mapping[str, T], work: Callable[[T], None]) -> _Failures:
    failures = {}

    def attempt(name: str) -> None:
        try:
            work(items[name])
        except (GlowplugError, OutOfTime) as error:
            failures[name] = error.with_traceback(None)

    each(attempt, items)
    return failures


def _raise_for(failures: _Failures) -> None:
    """What calls for another pass comes first. That pass meets the lasting failures again, and tells them."""
    errors = {name: error for name, error in sorted(failures.items()) if isinstance(error, GlowplugError)}
    if len(errors) < len(failures):
        raise OutOfTime
    if any(isinstance(error, Conflict) for error in errors.values()):
        raise Conflict("some have changed")
    if errors:
        name = max(errors, key=lambda name: isinstance(errors[name], Unavailable))
        error, others = errors[name], errors.keys() - {name}
        message = f"{name}: {error}" + (f"; it failed for {some(others)} too" if others else "")
        sort = Unavailable if isinstance(error, Unavailable) else GlowplugError
        raise sort(message, reason=error.reason, fix=error.fix)
