"""Decides which Secrets to write and to remove."""

import math
from collections.abc import Iterator, Mapping

from glowplug.capabilities.pullsecrets.actions import Deliver, Each, Why, Write
from glowplug.capabilities.pullsecrets.metrics import EXPIRY
from glowplug.capabilities.pullsecrets.plan_accounts import plan_accounts
from glowplug.capabilities.pullsecrets.records import NAME, ServedHost
from glowplug.capabilities.pullsecrets.secret import Held
from glowplug.capabilities.pullsecrets.snapshot import Host, Snapshot
from glowplug.capabilities.pullsecrets.status import warnings
from glowplug.capabilities.pullsecrets.tokens import Source
from glowplug.cluster.errors import Forbidden
from glowplug.cluster.kinds import CONFIG_MAP, SECRET, ObjectRef
from glowplug.errors import GlowplugError
from glowplug.reconcile import ownership
from glowplug.reconcile.actions import Delete
from glowplug.reconcile.outcome import Outcome, done, failed, from_error, waiting
from glowplug.reconcile.plan import Plan, Step
from glowplug.wording import some

_RENEW_AT = 0.5  # The share of a token's life.


def plan(snapshot: Snapshot) -> Plan:
    result = Plan(outcomes=[*_denials(snapshot), *warnings(snapshot)])
    usable = {}
    for host in snapshot.hosts:
        if isinstance(host.secrets, GlowplugError):
            result.outcomes.append(_unreadable(snapshot, host, host.secrets))
            continue
        writes = list(_writes(snapshot, host, host.secrets))
        result += _serve(snapshot, host, writes)
        result += _withdraw(snapshot, host, host.secrets)
        result.outcomes += _obstacles(snapshot, host, host.secrets)
        usable[host.name] = {w.namespace for w in writes} | {
            held.target.namespace for held in snapshot.ours(host)
        }
    result += plan_accounts(snapshot, usable)
    return result


def _writes(snapshot: Snapshot, host: Host, secrets: Mapping[str, Held]) -> Iterator[Write]:
    if isinstance(host.source, Source):
        mark = host.source.mark
        for namespace in sorted(snapshot.demand.wanting(host.name)):
            if why := _why(snapshot, secrets.get(namespace), mark):
                yield Write(namespace, why, secrets.get(namespace))


def _why(snapshot: Snapshot, held: Held | None, source: str) -> Why | None:
    if held is None:
        return "create"
    if held.newer or (held.leaving and not held.patchable):
        return None
    if not held.belongs_to(snapshot.home):
        return "adopt" if snapshot.settings.adopt and held.patchable else None
    if held.stamp is None:
        return "repair"
    return "renew" if snapshot.now >= held.stamp.after(_RENEW_AT) or held.stamp.source != source else None


def _serve(snapshot: Snapshot, host: Host, writes: list[Write]) -> Plan:
    result, claim = Plan(), host.record.save(ServedHost(host.name))
    written = {write.namespace for write in writes}
    others = [held for held in snapshot.ours(host) if held.target.namespace not in written]
    expires = min((held.expires for held in others), default=math.inf)
    if isinstance(host.source, GlowplugError):
        result.outcomes.append(from_error(host.subject, host.source, _about(snapshot)))
    if writes and snapshot.brief:
        result.outcomes.append(waiting(host.subject, "NeedsToken", after=0))
    elif writes and isinstance(host.source, Source):
        deliver = Deliver(host.source, writes, snapshot.whole, expires)
        about = _target(host, writes[0]) if len(writes) == 1 else _about(snapshot)
        result.steps.append(Step(host.subject, "SecretsWritten", [*claim, deliver], deliver.summary, about))
    elif others and claim:
        result.steps.append(Step(host.subject, "Recorded", claim))
    if snapshot.whole and not writes and expires < math.inf:
        result.samples.append(EXPIRY.of(round(expires - snapshot.now), registry=host.name))
    return result


def _withdraw(snapshot: Snapshot, host: Host, secrets: Mapping[str, Held]) -> Plan:
    wanting = snapshot.demand.wanting(host.name)
    deletes = {
        namespace: Delete(held.target, held.version)
        for namespace, held in sorted(secrets.items())
        if namespace in snapshot.demand.namespaces and namespace not in wanting
        if held.belongs_to(snapshot.home) and not (held.newer or held.leaving)
    }
    forget = host.record.delete() if snapshot.whole and not wanting else []
    if not deletes:
        return Plan([Step(host.subject, "Forgotten", forget)] if forget else [])
    remove = Each(f"delete Secret {host.name} in {some(deletes)}", deletes)
    return Plan(
        [Step(host.subject, "SecretsRemoved", [remove, *forget], f"from {some(deletes)}", _about(snapshot))]
    )


def _obstacles(snapshot: Snapshot, host: Host, secrets: Mapping[str, Held]) -> Iterator[Outcome]:
    found = {name: secrets[name] for name in snapshot.demand.wanting(host.name) if name in secrets}
    subject = f"secret/{host.name}"
    if newer := [name for name, held in found.items() if held.newer]:
        message = f"a newer Glowplug wrote it in {some(newer)}"
        yield failed(subject, "NewerState", message, fix="Upgrade this Glowplug.")
    foreign = {
        name: held for name, held in found.items() if not (held.belongs_to(snapshot.home) or held.newer)
    }
    if fixed := [name for name, held in foreign.items() if not held.patchable]:
        message = f"another's Secret that is immutable or no pull Secret is in the way in {some(fixed)}"
        yield failed(subject, "CannotAdopt", message, fix="Delete or rename it.", about=_about(snapshot))
    if (others := foreign.keys() - fixed) and not snapshot.settings.adopt:
        message = f"a Secret that is not Glowplug's is in the way in {some(others)}"
        fix = "Stop the tool that made it, and set `adopt: true`; or delete it."
        yield failed(subject, ownership.Foreign.reason, message, fix=fix, about=_about(snapshot))


def _unreadable(snapshot: Snapshot, host: Host, error: GlowplugError) -> Outcome:
    if not isinstance(error, Forbidden):
        return from_error(host.subject, error)
    fix = error.fix
    if host.name not in snapshot.settings.listed and not snapshot.settings.serves_any_label:
        fix = (
            "It left the configuration along with its grant. Remove the rest: kubectl delete secret -A "
            f"-l {ownership.CAPABILITY}={NAME} --field-selector metadata.name={host.name} && "
            f"kubectl -n {snapshot.home} delete configmap {host.record.name}"
        )
    return failed(host.subject, "NoGrant", "RBAC does not cover its Secrets", fix=fix, about=_about(snapshot))


def _denials(snapshot: Snapshot) -> Iterator[Outcome]:
    for host, namespaces in sorted(snapshot.demand.denied.items()):
        subject, asking = f"label/{host}", f"asked for by {some(namespaces)}"
        if host in snapshot.settings.listed:
            fix = "Add them to the registry's namespaces or namespaceSelector, or remove the label."
            yield done(subject, "NotAllowed", f"{asking}, which the configuration leaves out", fix=fix)
        else:
            fix = "Add it to pullSecrets.registries, and apply what `glowplug init` then prints."
            yield done(subject, "NoGrant", f"{asking}, but it is not listed", fix=fix)


def _target(host: Host, write: Write) -> ObjectRef:
    return write.held.target if write.held else ObjectRef(SECRET, write.namespace, host.name)


def _about(snapshot: Snapshot) -> ObjectRef:
    """Events that concern many namespaces go to the configuration."""
    return ObjectRef(CONFIG_MAP, snapshot.home, "glowplug")
