"""native mode: the image sets for `warm`, and copies of the pull Secrets where its pods can use them."""

from collections.abc import Sequence

from glowplug.capabilities.che.placement import BadPlacement, placement
from glowplug.capabilities.che.records import NAME, Original
from glowplug.capabilities.che.settings import is_qualified
from glowplug.capabilities.che.snapshot import CheCluster, PullSecret, Served, Snapshot
from glowplug.cluster.kinds import CONFIG_MAP, SECRET, Json, ObjectRef
from glowplug.cluster.selectors import Selector
from glowplug.reconcile.actions import Action, Apply, Delete
from glowplug.reconcile.demand import Credentials, Demand, Placement
from glowplug.reconcile.outcome import Outcome, done, failed, from_error, waiting
from glowplug.reconcile.ownership import Foreign, dns_label, is_ours, new_object
from glowplug.reconcile.plan import Plan, Step
from glowplug.reconcile.records import Record
from glowplug.registry.credentials import DATA_KEYS


def demands_of(served: Served, secrets: Sequence[PullSecret]) -> list[Demand]:
    """One set, or one for each term of a node affinity. None while the spec cannot be followed."""
    try:
        where = placement(served.che.spec)
    except BadPlacement:
        return []
    copies = tuple(s.record.name for s in secrets if s.key in served.che.pull_secrets and _usable(s))
    names = (f"che-{served.che.key}{f'/{n}' if n else ''}" for n in range(len(where.selectors)))
    return [
        Demand(
            dns_label(name, 40),
            served.images.images,
            Placement(Selector.parse(selector), where.tolerations),
            Credentials(copies),
        )
        for name, selector in zip(names, where.selectors, strict=True)
        if served.images.entries
    ]


def plan_native(snapshot: Snapshot) -> Plan:
    plan = Plan()
    for served in snapshot.served:
        plan.outcomes += _faults(snapshot, served)
    for key in sorted(set(snapshot.settings.che_clusters) - {served.che.key for served in snapshot.served}):
        fix = "Create it, or correct che.cheClusters."
        plan.outcomes.append(
            waiting(f"checluster/{key}", "NoCheCluster", "it does not exist", after=None, fix=fix)
        )
    for secret in snapshot.secrets:
        plan += _keep_copy(secret)
    return plan


def remove_copies(records: Sequence[Record[Original]]) -> Plan:
    return Plan([Step(f"secret/{record.value.secret}", "CopyRemoved", record.delete()) for record in records])


def _faults(snapshot: Snapshot, served: Served) -> list[Outcome]:
    che = served.che
    outcomes = [
        _not_allowed(che, key) for key in che.pull_secrets if key not in snapshot.settings.pull_secrets
    ]
    try:
        placement(che.spec)
    except BadPlacement as error:
        outcomes.append(from_error(che.subject, error, che.ref))
    if che.enabled and served.operator_runs:
        fix = f"Add {che.key} to che.cheClusters, and set its imagePuller.enable to false."
        outcomes.append(done(che.subject, "TwoPullers", "Che's operator starts a puller of its own", fix=fix))
    return outcomes


def _not_allowed(che: CheCluster, key: str) -> Outcome:
    if not is_qualified(key):
        message = f"imagePullSecrets has {key.partition('/')[2][:300]!r}, which is not a Secret's name"
        fix = "Name Secrets of the CheCluster's namespace, with ';' between them."
        return failed(che.subject, "NoPullSecret", message, fix=fix, about=che.ref)
    fix = f"Add {key} to che.pullSecrets, then: glowplug init config.yaml | kubectl apply -f -"
    message = f"imagePullSecrets names {key}, which the configuration does not let Glowplug copy"
    return failed(che.subject, "SecretNotAllowed", message, fix=fix, about=che.ref)


def awaits_copy(secret: PullSecret, copy: Json | None) -> bool:
    """Whether `copy`, as it is now, has yet to get the original's login."""
    return not secret.error and _usable(secret) and _content(copy) != _content(secret.original)


def _usable(secret: PullSecret) -> bool:
    """Whether it has a copy, or is about to."""
    if secret.error:
        return bool(secret.record.version)
    return bool(_content(secret.original)) and (secret.copy is None or is_ours(secret.copy))


def _content(secret: Json | None) -> Json:
    """The login alone. Whatever else a Secret holds stays where it is."""
    if not secret or not (key := DATA_KEYS.get(secret.get("type", ""))):
        return {}
    return {"type": secret["type"], "data": {key: secret["data"][key]}}


def _keep_copy(secret: PullSecret) -> Plan:
    subject, record, copy = f"secret/{secret.key}", secret.record, secret.copy
    if secret.error:
        return Plan(outcomes=[from_error(subject, secret.error)])
    if copy and not is_ours(copy):
        return Plan(outcomes=[from_error(subject, Foreign(ObjectRef.to(SECRET, copy)))])
    if not (content := _content(secret.original)):
        plan = remove_copies([record] if record.version else [])
        message = "it holds no registry login" if secret.original else "it does not exist"
        fix = "Make it with `kubectl create secret docker-registry`, or take it out of imagePullSecrets."
        plan.outcomes.append(failed(subject, "NoPullSecret", message, fix=fix))
        return plan

    first: list[Action] = record.save(Original(secret.key))
    if copy and not first and (copy["type"] != content["type"] or _owners(copy) != [_owner(record)]):
        first = [Delete(ObjectRef.to(SECRET, copy))]  # A type cannot change, and an orphan is about to go.
    if first:
        return Plan([Step(subject, "CopyPrepared", first)], [waiting(subject, "Copying", after=0)])
    if _content(copy) == content:
        return Plan()
    body = new_object(SECRET, NAME, record.target.namespace, record.name, **content)
    body["metadata"]["ownerReferences"] = [_owner(record)]
    if copy:
        body["metadata"]["resourceVersion"] = copy["metadata"]["resourceVersion"]
    return Plan([Step(subject, "SecretCopied", [Apply(SECRET, body)], f"to {ObjectRef.to(SECRET, body)}")])


def _owner(record: Record[Original]) -> Json:
    return {"apiVersion": "v1", "kind": CONFIG_MAP.name, "name": record.name, "uid": record.target.uid}


def _owners(secret: Json) -> list[Json]:
    return secret["metadata"].get("ownerReferences") or []
