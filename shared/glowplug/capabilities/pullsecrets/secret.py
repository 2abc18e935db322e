"""Writes and reads Glowplug's pull Secrets. Their labels and annotations are a stored format."""

import base64
import json
import math
from collections.abc import Mapping

from msgspec import Struct

from glowplug.capabilities.pullsecrets.records import NAME
from glowplug.capabilities.pullsecrets.token_provider import Token
from glowplug.cluster.kinds import SECRET, Json, ObjectRef
from glowplug.cluster.units import parse_time, show_time
from glowplug.reconcile import ownership
from glowplug.reconcile.records import FORMAT

TYPE = "kubernetes.io/dockerconfigjson"

_FORMAT_VERSION = 1
_DATA_KEY = ".dockerconfigjson"

_OWNER = ownership.INSTANCE
_ISSUED = f"{ownership.DOMAIN}/issued"
_EXPIRES = f"{ownership.DOMAIN}/expires"
_PRINCIPAL_HASH = f"{ownership.DOMAIN}/source"
_CHECKSUM = f"{ownership.DOMAIN}/checksum"

# This names the Secret's namespace, so that a copy in another namespace is not mistaken for ours. It is both
# a label and an annotation, because other tools may drop or copy just one of the two.
_WRITTEN_IN = f"{ownership.DOMAIN}/written-in"


class TokenInfo(Struct, frozen=True):
    """What a Secret's annotations say about its token. A tenant who forges them spoils only that Secret."""

    issued: float
    expires: float
    principal_hash: str

    def time_at(self, fraction: float) -> float:
        """The time at which this fraction of the token's life has passed."""
        lifetime = self.expires - self.issued
        return self.issued + fraction * lifetime


class ExistingSecret(Struct, frozen=True):
    """A Secret that is named after a registry host. Its data is not kept."""

    target: ObjectRef
    version: str

    owner: str | None
    """The namespace of the Glowplug that wrote it. Empty if that annotation is lost, and None if none did."""

    token: TokenInfo | None
    """None unless the Secret is exactly as Glowplug wrote it."""

    is_patchable: bool = True
    """The API server lets nobody change a Secret's type, or the data of an immutable Secret."""

    has_newer_format: bool = False
    is_terminating: bool = False

    @staticmethod
    def parse(body: Json) -> "ExistingSecret":
        metadata = body["metadata"]
        namespace = metadata["namespace"]
        labels = metadata.get("labels") or {}
        annotations = metadata.get("annotations") or {}

        has_our_labels = _labels(namespace).items() <= labels.items()
        has_our_annotation = annotations.get(_WRITTEN_IN) == namespace
        is_pull_secret = body.get("type") == TYPE

        owner = None
        if has_our_labels or has_our_annotation:
            owner = annotations.get(_OWNER, "")

        token = None
        if has_our_labels and has_our_annotation and is_pull_secret:
            data = body.get("data") or {}
            token = _read_token_info(annotations, data.get(_DATA_KEY, ""))

        stored_format = annotations.get(FORMAT, "")
        return ExistingSecret(
            target=ObjectRef.to(SECRET, body),
            version=metadata["resourceVersion"],
            owner=owner,
            token=token,
            is_patchable=is_pull_secret and not body.get("immutable"),
            has_newer_format=stored_format.isdecimal() and float(stored_format) > _FORMAT_VERSION,
            is_terminating="deletionTimestamp" in metadata,
        )

    def belongs_to(self, own_namespace: str) -> bool:
        return self.owner in (own_namespace, "")

    @property
    def namespace(self) -> str:
        return self.target.namespace

    @property
    def expires(self) -> float:
        return self.token.expires if self.token else math.inf


def shared_fields(host: str, token: Token, own_namespace: str, principal_hash: str, now: float) -> Json:
    """The fields of a pull Secret that are the same in every namespace."""
    login = _base64(f"{token.username}:{token.password}")
    docker_config = {"auths": {f"https://{host}": {"auth": login}}}
    data = _base64(json.dumps(docker_config))
    annotations = {
        _OWNER: own_namespace,
        _ISSUED: show_time(now),
        _EXPIRES: show_time(token.expires),
        _PRINCIPAL_HASH: principal_hash,
        FORMAT: str(_FORMAT_VERSION),
    }
    annotations[_CHECKSUM] = _checksum(annotations, data)
    return {
        "metadata": {"annotations": annotations},
        "data": {_DATA_KEY: data},
    }


def fields_for(namespace: str, shared: Json) -> Json:
    """All the fields that Glowplug owns in one namespace's pull Secret, as a merge patch."""
    annotations = dict(shared["metadata"]["annotations"])
    annotations[_WRITTEN_IN] = namespace
    return {
        "metadata": {
            "labels": _labels(namespace),
            "annotations": annotations,
        },
        "data": shared["data"],
    }


def _labels(namespace: str) -> dict[str, str]:
    return {**ownership.labels(NAME), _WRITTEN_IN: namespace}


def _read_token_info(annotations: Mapping[str, str], data: str) -> TokenInfo | None:
    try:
        if annotations[FORMAT] != str(_FORMAT_VERSION):
            return None
        if annotations[_CHECKSUM] != _checksum(annotations, data):
            return None
        return TokenInfo(
            issued=parse_time(annotations[_ISSUED]),
            expires=parse_time(annotations[_EXPIRES]),
            principal_hash=annotations[_PRINCIPAL_HASH],
        )
    except (KeyError, ValueError, OverflowError):
        return None


def _checksum(annotations: Mapping[str, str], data: str) -> str:
    parts = [
        annotations[_OWNER],
        annotations[_ISSUED],
        annotations[_EXPIRES],
        annotations[_PRINCIPAL_HASH],
        data,
    ]
    return ownership.fingerprint(" ".join(parts), 32)


def _base64(text: str) -> str:
    return base64.b64encode(text.encode()).decode()
