"""The names to look for when the configuration no longer gives them. Each is saved before its first use."""

from dataclasses import dataclass

from glowplug.reconcile.ownership import dns_label
from glowplug.reconcile.records import RecordType

NAME = "pullSecrets"


@dataclass(frozen=True)
class ServedHost:
    host: str = ""


@dataclass(frozen=True)
class AccountNames:
    names: tuple[str, ...] = ()


HOST = RecordType(NAME, "host", ServedHost)
ACCOUNTS = RecordType(NAME, "accounts", AccountNames)

ACCOUNTS_NAME = "glowplug-pull-secrets-accounts"


def host_record_name(host: str) -> str:
    return f"glowplug-pull-secrets-{dns_label(host)}"
