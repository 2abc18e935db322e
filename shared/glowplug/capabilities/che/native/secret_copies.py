"""Copies a CheCluster's pull Secrets into Glowplug's namespace, where the pods that pull can use them."""

from collections.abc import Iterable, Sequence

from glowplug.capabilities.che.managed_cluster import ManagedCluster
from glowplug.capabilities.che.records import NAME, ORIGINALS, Original, copy_name
from glowplug.capabilities.che.settings import CheSettings
from glowplug.cluster.kinds import CONFIG_MAP, SECRET, Json, ObjectRef
from glowplug.errors import GlowplugError
from glowplug.reconcile.actions import Action, Apply, Delete
from glowplug.reconcile.context import Context
from glowplug.reconcile.outcome import failed, from_error, waiting
from glowplug.reconcile.ownership import Foreign, is_ours, new_object
from glowplug.reconcile.plan import Plan, Step
from glowplug.reconcile.records import Record
from glowplug.registry.credentials import only_login
from glowplug.sensitive import Sensitive


class PullSecret(Sensitive, frozen=True):
    """A Secret that a CheCluster names and that the configuration allows, together with its copy."""

    key: str
    """The original, as namespace/name."""

    record: Record[Original]
    original: Json | None = None
    copy: Json | None = None

    error: GlowplugError | None = None
    """Set if the original or the copy could not be read."""

    @property
    def subject(self) -> str:
        return f"secret/{self.key}"

    @property
    def copy_is_foreign(self) -> bool:
        return self.copy is not None and not is_ours(self.copy)

    @property
    def is_usable(self) -> bool:
        """Whether there is a copy to pull with, or is about to be."""
        if self.error:
            # A copy that was made earlier is still there.
            return self.record.exists
        return only_login(self.original) is not None and not self.copy_is_foreign

    @property
    def copy_is_pending(self) -> bool:
        """Whether the copy is about to be created or updated."""
        if self.error or not self.is_usable:
            return False
        return only_login(self.copy) != only_login(self.original)


def read_pull_secrets(
    ctx: Context,
    settings: CheSettings,
    clusters: Sequence[ManagedCluster],
) -> list[PullSecret]:
    named: set[str] = set()
    for cluster in clusters:
        named.update(cluster.che.pull_secrets)
    allowed = named.intersection(settings.pull_secrets)
    return [_read_pull_secret(ctx, key) for key in sorted(allowed)]


def _read_pull_secret(ctx: Context, key: str) -> PullSecret:
    record = ORIGINALS.read(ctx, copy_name(key))
    namespace, _, name = key.partition("/")
    try:
        # The copy is read first, so that writing an older login over a newer one fails with a Conflict.
        copy = ctx.informers.get(SECRET, ctx.namespace, record.name)
        original = ctx.cluster.get(SECRET, namespace, name)
    except GlowplugError as error:
        return PullSecret(key, record, error=error)
    return PullSecret(key, record, original, copy)


def plan_copy(secret: PullSecret) -> Plan:
    if secret.error:
        return Plan(outcomes=[from_error(secret.subject, secret.error)])
    if secret.copy and secret.copy_is_foreign:
        error = Foreign(ObjectRef.to(SECRET, secret.copy))
        return Plan(outcomes=[from_error(secret.subject, error)])
    login = only_login(secret.original)
    if login is None:
        return _plan_without_login(secret)

    preparation = _prepare(secret, login)
    if preparation:
        step = Step(secret.subject, "CopyPrepared", preparation)
        return Plan([step], [waiting(secret.subject, "Copying", after=0)])
    if secret.copy_is_pending:
        return Plan([_write_copy(secret, login)])
    return Plan()


def remove_copies(records: Iterable[Record[Original]]) -> Plan:
    """Deletes the records. Kubernetes then deletes the copies that they own."""
    plan = Plan()
    for record in records:
        plan.steps.append(Step(f"secret/{record.value.secret}", "CopyRemoved", record.delete()))
    return plan


def _plan_without_login(secret: PullSecret) -> Plan:
    message = "it holds no registry login" if secret.original else "it does not exist"
    fix = "Make it with `kubectl create secret docker-registry`, or take it out of imagePullSecrets."
    plan = Plan(outcomes=[failed(secret.subject, "NoPullSecret", message, fix=fix)])
    if secret.record.exists:
        plan += remove_copies([secret.record])
    return plan


def _prepare(secret: PullSecret, login: Json) -> list[Action]:
    """What has to happen in a pass of its own, before the copy can be written."""
    save_record = secret.record.save(Original(secret.key))
    if save_record:
        # The copy needs the record's UID, in order to name it as its owner.
        return save_record

    copy = secret.copy
    if copy is None:
        return []
    # A Secret's type cannot be changed, and a copy whose owner is gone is about to be garbage-collected.
    has_wrong_type = copy["type"] != login["type"]
    has_wrong_owner = copy["metadata"].get("ownerReferences") != _owner_references(secret.record)
    if has_wrong_type or has_wrong_owner:
        return [Delete(ObjectRef.to(SECRET, copy))]
    return []


def _write_copy(secret: PullSecret, login: Json) -> Step:
    record = secret.record
    body = new_object(SECRET, NAME, record.target.namespace, record.name, **login)
    body["metadata"]["ownerReferences"] = _owner_references(record)
    if secret.copy:
        body["metadata"]["resourceVersion"] = secret.copy["metadata"]["resourceVersion"]
    write = Apply(SECRET, body)
    return Step(secret.subject, "SecretCopied", [write], f"to {write.target}")


def _owner_references(record: Record[Original]) -> list[Json]:
    owner = {
        "apiVersion": CONFIG_MAP.api_version,
        "kind": CONFIG_MAP.name,
        "name": record.name,
        "uid": record.target.uid,
    }
    return [owner]
