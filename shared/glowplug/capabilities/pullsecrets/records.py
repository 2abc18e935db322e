"""The hosts and ServiceAccount names that Glowplug has used.

Once a name has left the configuration, only its record says what to clean up. So each name is saved before
it is first used.
"""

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
