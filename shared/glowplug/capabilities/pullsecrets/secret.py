"""A pull Secret as Glowplug writes it, and what can be told from reading one. This is a stored format."""

import base64
import json
import math
from dataclasses import dataclass

from glowplug.capabilities.pullsecrets.records import NAME
from glowplug.clouds.aws.ecr import EcrToken
from glowplug.cluster.kinds import SECRET, Json, ObjectRef
from glowplug.cluster.units import parse_time, show_time
from glowplug.reconcile import ownership
from glowplug.reconcile.records import FORMAT

TYPE = "kubernetes.io/dockerconfigjson"

_VERSION = 1
_DATA = ".dockerconfigjson"
_OWNER = ownership.INSTANCE
# Where it was written, so that a copy elsewhere is not taken for ours. It is a label and an annotation, since
# a Secret may lose either, and a copy may be given either alone.
_WRITTEN_IN = f"{ownership.DOMAIN}/written-in"
_ISSUED, _EXPIRES, _SOURCE, _CHECKSUM = (
    f"{ownership.DOMAIN}/{key}" for key in ("issued", "expires", "source", "checksum")
)


@dataclass(frozen=True, slots=True)
class Stamp:
    """What we noted about the token. A tenant can forge it, and spoils only its own Secret by that."""

    issued: float
    expires: float
    source: str

    def after(self, share: float) -> float:
        """The time at which this share of the token's life has passed."""
        return self.issued + share * (self.expires - self.issued)


@dataclass(frozen=True, slots=True)
class Held:
    """A Secret that has a host's name, without its value."""

    target: ObjectRef
    version: str
    owner: str | None  # The namespace of the Glowplug that made it: "" if that is lost, None if none did.
    stamp: Stamp | None  # None if it is not as Glowplug wrote it.
    patchable: bool = True  # The API server lets nobody change a Secret's type, or an immutable one's data.
    newer: bool = False
    leaving: bool = False

    @staticmethod
    def parse(body: Json) -> "Held":
        metadata = body["metadata"]
        notes, labels = metadata.get("annotations") or {}, metadata.get("labels") or {}
        labelled = _labels(metadata["namespace"]).items() <= labels.items()
        noted = notes.get(_WRITTEN_IN) == metadata["namespace"]
        is_pull_secret, stated = body.get("type") == TYPE, notes.get(FORMAT, "")
        data = (body.get("data") or {}).get(_DATA, "")
        return Held(
            ObjectRef.to(SECRET, body),
            metadata["resourceVersion"],
            notes.get(_OWNER, "") if labelled or noted else None,
            _stamp(notes, data) if labelled and noted and is_pull_secret else None,
            patchable=is_pull_secret and not body.get("immutable"),
            newer=stated.isdecimal() and float(stated) > _VERSION,
            leaving="deletionTimestamp" in metadata,
        )

    def belongs_to(self, home: str) -> bool:
        return self.owner in (home, "")

    @property
    def expires(self) -> float:
        return self.stamp.expires if self.stamp else math.inf


def content(host: str, token: EcrToken, home: str, source: str, now: float) -> Json:
    """The fields that are ours and the same in every namespace."""
    config = {"auths": {f"https://{host}": {"auth": _base64(f"{token.username}:{token.password}")}}}
    data = _base64(json.dumps(config))
    notes = {_OWNER: home, _ISSUED: show_time(now), _EXPIRES: show_time(token.expires), _SOURCE: source}
    notes |= {FORMAT: str(_VERSION), _CHECKSUM: _checksum(notes, data)}
    return {"metadata": {"annotations": notes}, "data": {_DATA: data}}


def placed(shared: Json, namespace: str) -> Json:
    """`content`, marked for one namespace. It serves as a merge patch."""
    notes = {**shared["metadata"]["annotations"], _WRITTEN_IN: namespace}
    return {**shared, "metadata": {"labels": _labels(namespace), "annotations": notes}}


def _labels(namespace: str) -> dict[str, str]:
    return {**ownership.labels(NAME), _WRITTEN_IN: namespace}


def _stamp(notes: dict[str, str], data: str) -> Stamp | None:
    try:
        if notes[_CHECKSUM] == _checksum(notes, data) and notes[FORMAT] == str(_VERSION):
            return Stamp(parse_time(notes[_ISSUED]), parse_time(notes[_EXPIRES]), notes[_SOURCE])
    except (KeyError, ValueError, OverflowError):
        pass
    return None


def _checksum(notes: dict[str, str], data: str) -> str:
    return ownership.fingerprint(
        " ".join([*(notes[key] for key in (_OWNER, _ISSUED, _EXPIRES, _SOURCE)), data]), 32
    )


def _base64(text: str) -> str:
    return base64.b64encode(text.encode()).decode()
