"""ServiceAccounts, the note of which entries Glowplug added to them, and the pods that came too early."""

import json
from dataclasses import dataclass

from glowplug.cluster.kinds import SERVICE_ACCOUNT, Json, ObjectRef
from glowplug.reconcile.ownership import DOMAIN

_VERSION = 1
_NOTE = f".{DOMAIN}/pull-secrets"  # Glowplug's namespace comes first, so that installations keep apart.
_CANNOT_PULL = ("ErrImagePull", "ImagePullBackOff")


@dataclass(frozen=True, slots=True)
class Account:
    target: ObjectRef
    version: str
    secrets: tuple[str, ...] = ()
    notes: tuple[tuple[str, str], ...] = ()

    @staticmethod
    def parse(body: Json) -> "Account":
        metadata = body["metadata"]
        notes = tuple(note for note in (metadata.get("annotations") or {}).items() if note[0].endswith(_NOTE))
        return Account(
            ObjectRef.to(SERVICE_ACCOUNT, body), metadata["resourceVersion"], _secrets(body), notes
        )

    def added(self, home: str) -> set[str] | None:
        """The entries that are ours to take off again; None if a newer Glowplug wrote the note."""
        try:
            note = json.loads(dict(self.notes)[home + _NOTE])
            if note["format"] > _VERSION:
                return None
            is_copy = note["writtenIn"] != self.target.namespace
            return set() if is_copy else set(map(str, note["added"]))
        except (KeyError, TypeError, ValueError, RecursionError):
            return set()

    def patch(self, home: str, add: set[str], keep: set[str]) -> Json | None:
        """Adds `add`, and takes off our other entries but for `keep`. None if nothing differs."""
        before = self.added(home)
        if before is None:
            return None
        missing, unwanted = add - set(self.secrets), before - keep - add
        if not missing and not unwanted:
            return None
        names = [*(name for name in self.secrets if name not in unwanted), *sorted(missing)]
        added = sorted((before - unwanted) | missing)
        fields = {"format": _VERSION, "writtenIn": self.target.namespace, "added": added}
        note = json.dumps(fields) if added else None
        entries = [{"name": name} for name in names]
        return {"metadata": {"annotations": {home + _NOTE: note}}, "imagePullSecrets": entries or None}


@dataclass(frozen=True, slots=True)
class WaitingPod:
    namespace: str
    name: str
    account: str
    secrets: tuple[str, ...]
    hosts: frozenset[str]  # Those that it fails to pull from.

    @staticmethod
    def parse(body: Json) -> "WaitingPod":
        metadata, spec, status = body["metadata"], body["spec"], body.get("status") or {}
        hosts = frozenset(
            container["image"].partition("/")[0]
            for container in (*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ()))
            if container.get("state", {}).get("waiting", {}).get("reason") in _CANNOT_PULL
        )
        account = spec.get("serviceAccountName", "default")
        return WaitingPod(metadata["namespace"], metadata["name"], account, _secrets(spec), hosts)


def _secrets(holder: Json) -> tuple[str, ...]:
    return tuple(entry.get("name", "") for entry in holder.get("imagePullSecrets") or ())
