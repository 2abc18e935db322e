"""What `che` stores. Each record is written before the objects that it describes, and deleted after them."""

from msgspec import Struct

from glowplug.reconcile.ownership import dns_label
from glowplug.reconcile.records import RecordType

NAME = "che"


class Installation(Struct, frozen=True, omit_defaults=True):
    """Glowplug has installed the puller in this namespace. Labels say which objects there are ours."""

    namespace: str = ""

    finalized: tuple[str, ...] = ()
    """The UIDs of the CheClusters that Glowplug has added the finalizer to, or is about to."""

    versions: tuple[str, ...] = ()
    """The ClusterServiceVersions that our Subscription installed. They remain when it is deleted."""


class Original(Struct, frozen=True, omit_defaults=True):
    """Glowplug keeps a copy of this pull Secret.

    The record is the copy's owner. So Kubernetes deletes the copy together with the record, even if Glowplug
    has lost its permissions on Secrets by then.
    """

    secret: str = ""
    """As namespace/name."""


INSTALLATIONS = RecordType(NAME, "installation", Installation)
ORIGINALS = RecordType(NAME, "pull-secret", Original)


def installation_name(namespace: str) -> str:
    return f"glowplug-che-olm-{namespace}"


def copy_name(secret: str) -> str:
    """The name of both the copy of the Secret `namespace/name` and the copy's record."""
    return dns_label(f"glowplug-che-secret-{secret}")
