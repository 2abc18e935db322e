"""The hosts and ServiceAccount names that Glowplug has used.

Once a name has left the configuration, only its record says what to clean up. So each name is saved before
it is first used.
"""

from msgspec import Struct

from glowplug.reconcile.context import Context
from glowplug.reconcile.ownership import dns_label
from glowplug.reconcile.records import Record, RecordType

NAME = "pullSecrets"


class ServedHost(Struct, frozen=True, omit_defaults=True):
    host: str = ""


class AccountNames(Struct, frozen=True, omit_defaults=True):
    names: tuple[str, ...] = ()


HOST = RecordType(NAME, "host", ServedHost)
ACCOUNTS = RecordType(NAME, "accounts", AccountNames)

ACCOUNTS_NAME = "glowplug-pull-secrets-accounts"


def host_record_name(host: str) -> str:
    return f"glowplug-pull-secrets-{dns_label(host)}"


def read_host_records(ctx: Context) -> dict[str, Record[ServedHost]]:
    """The records by host."""
    by_host = {}
    for record in HOST.read_all(ctx).values():
        # A damaged record names no host, and a query with an empty name would select every Secret.
        if record.value.host:
            by_host[record.value.host] = record
    return by_host
