"""What `che` stores. Each record is written before the things that it stands for, and deleted after them."""

from dataclasses import dataclass

from glowplug.reconcile.ownership import dns_label
from glowplug.reconcile.records import RecordType

NAME = "che"


@dataclass(frozen=True)
class Installation:
    """We have installed in this namespace. Labels tell which of the objects there are ours."""

    namespace: str = ""
    finalized: tuple[str, ...] = ()  # The UIDs of the CheClusters that we give the finalizer.
    versions: tuple[str, ...] = ()  # The ClusterServiceVersions of our Subscription, which outlive it.


@dataclass(frozen=True)
class Original:
    """Owns the copy of a pull Secret, which therefore goes with it, whatever rights are left by then."""

    secret: str = ""  # namespace/name


INSTALLATIONS = RecordType(NAME, "installation", Installation)
ORIGINALS = RecordType(NAME, "pull-secret", Original)


def installation_name(namespace: str) -> str:
    return f"glowplug-che-olm-{namespace}"


def copy_name(secret: str) -> str:
    """The name of the copy of the Secret `namespace/name`, and of its record."""
    return dns_label(f"glowplug-che-secret-{secret}")
