"""The ConfigMap and the Secret that configure peer pods. Jobs get their cloud settings from these two."""

import base64
import json
import re
from collections.abc import Mapping

from msgspec import field

from glowplug.cluster.client import Cluster
from glowplug.cluster.kinds import CONFIG_MAP, SECRET, Json, ObjectRef
from glowplug.reconcile import ownership
from glowplug.reconcile.actions import Action, Patch
from glowplug.sensitive import Sensitive

PEER_CONFIG = "peer-pods-cm"
PEER_SECRET = "peer-pods-secret"
BOOT_FIPS = "BOOT_FIPS"

_CREDENTIAL_KEY = re.compile("SECRET|ACCESS_KEY|PASSWORD|TOKEN|CLIENT_ID|CREDENTIAL")

# Masking every "1" would hide an exit code, and protect no secret.
_SHORTEST_MASKED = 4


def is_credential(key: str) -> bool:
    """Whether a key of the ConfigMap holds a credential. People sometimes put them there."""
    return _CREDENTIAL_KEY.search(key) is not None


class PeerSettings(Sensitive, frozen=True):
    config: ObjectRef | None = None
    """The ConfigMap, if it exists."""

    config_version: str = ""
    config_data: Mapping[str, str] = field(default_factory=dict)

    secret_data: Mapping[str, str] = field(default_factory=dict)
    """The Secret's values, decoded. Its credentials are only masked and hashed, and never copied."""

    secret_uid: str | None = None

    @staticmethod
    def read(cluster: Cluster, namespace: str) -> "PeerSettings":
        config = cluster.get(CONFIG_MAP, namespace, PEER_CONFIG)
        secret = cluster.get(SECRET, namespace, PEER_SECRET)
        secret_data = {}
        for key, encoded in data_of(secret).items():
            secret_data[key] = base64.b64decode(encoded).decode(errors="replace")
        return PeerSettings(
            config=ObjectRef.to(CONFIG_MAP, config) if config else None,
            config_version=config["metadata"]["resourceVersion"] if config else "",
            config_data=data_of(config),
            secret_data=secret_data,
            secret_uid=secret["metadata"]["uid"] if secret else None,
        )

    def config_value(self, key: str) -> str:
        return self.config_data.get(key, "").strip()

    def value(self, key: str) -> str:
        """From either of the two. Use it only for a key that holds no credential."""
        return self.config_value(key) or self.secret_data.get(key, "").strip()

    def is_in_secret(self, key: str) -> bool:
        return bool(self.secret_data.get(key, "").strip())

    def has(self, key: str) -> bool:
        """Whether the key has a value in either of the two."""
        return bool(self.config_value(key)) or self.is_in_secret(key)

    @property
    def secret_hash(self) -> str:
        # The UID is a salt, so that someone who cannot read the Secret cannot test guesses against the hash.
        salted = json.dumps([self.secret_uid, self.secret_data], sort_keys=True)
        return ownership.fingerprint(salted)

    def set_key(self, key: str, value: str) -> list[Action]:
        """The action that sets one key, provided that the ConfigMap has not changed since it was read."""
        if self.config is None:
            return []
        return [Patch(self.config, {"data": {key: value}}, self.config_version)]

    def mask(self, text: str) -> str:
        """Replaces every credential in the text with asterisks."""
        credentials = list(self.secret_data.values())
        for key, value in self.config_data.items():
            if is_credential(key):
                credentials.append(value)

        lines: set[str] = set()
        for credential in credentials:
            lines.update(line.strip() for line in credential.splitlines())
        # The longest goes first, in case one credential contains another.
        for line in sorted(lines, key=len, reverse=True):
            if len(line) >= _SHORTEST_MASKED:
                text = text.replace(line, "***")
        return text


def data_of(config_map_or_secret: Json | None) -> dict[str, str]:
    if config_map_or_secret is None:
        return {}
    return config_map_or_secret.get("data") or {}
