"""Keeps registry requests away from link-local and metadata addresses.

Anyone who can write a workload chooses the host of its image. The function must not be made to call the
service that hands out its own cloud credentials.
"""

import ipaddress
import socket
from contextlib import suppress

import urllib3

from glowplug.registry.errors import CannotConnect
from glowplug.time_limit import HttpConnection, HttpPool, HttpsConnection, HttpsPool

_METADATA_NAMES = ("metadata", "metadata.google.internal", "metadata.goog", "instance-data")

# Those that are not link-local: AWS and Google over IPv6, and those of Alibaba, Azure and Oracle.
_METADATA_NETWORKS = tuple(
    ipaddress.ip_network(network)
    for network in ("fd00:ec2::/64", "fd20:ce::254", "100.100.100.200", "168.63.129.16", "192.0.0.192")
)

Address = ipaddress.IPv4Address | ipaddress.IPv6Address


class ForbiddenAddress(CannotConnect):
    reason = "ForbiddenAddress"
    fix = "Name a registry at an ordinary address."

    def __init__(self, hostname: str) -> None:
        super().__init__(f"{hostname} is a link-local or metadata address, which Glowplug never calls")


def is_forbidden(hostname: str) -> bool:
    """Judges by the text alone. What a name resolves to is checked when a connection is made."""
    address = parse_address(hostname)
    if address is None:
        return hostname.lower().rstrip(".") in _METADATA_NAMES
    return address.is_link_local or any(address in network for network in _METADATA_NETWORKS)


def is_forbidden_host(host: str) -> bool:
    """The same for an image's host, which may have a port."""
    if host.startswith("["):
        return is_forbidden(host[1:].partition("]")[0])
    return is_forbidden(host.partition(":")[0])


def parse_address(hostname: str) -> Address | None:
    """Also reads the forms that only the C library knows, such as 0xa9fea9fe."""
    with suppress(OSError, ValueError):
        return ipaddress.IPv4Address(socket.inet_aton(hostname.rstrip(".")))
    with suppress(ValueError):
        address = ipaddress.IPv6Address(hostname)
        return address.ipv4_mapped or address
    return None


def guard_connections(pool: urllib3.PoolManager) -> None:
    """For a pool without a proxy. A proxy resolves names by itself, from where it stands."""
    pool.pool_classes_by_scheme = {"http": _GuardedHttpPool, "https": _GuardedHttpsPool}


class _Guard(urllib3.connection.HTTPConnection):
    def _new_conn(self) -> socket.socket:
        """Connects to the very addresses that it has checked, since a second lookup could give others."""
        name = self._dns_host
        try:
            found = socket.getaddrinfo(name, self.port, type=socket.SOCK_STREAM)
        except (socket.gaierror, UnicodeError) as error:
            raise CannotConnect(f"{self.host} is not found in DNS") from error
        addresses = [str(socket_address[0]) for *_, socket_address in found]
        if any(is_forbidden(address) for address in addresses):
            raise ForbiddenAddress(self.host)

        try:
            for address in addresses[:-1]:
                with suppress(urllib3.exceptions.ConnectTimeoutError):  # This includes a refusal.
                    return self._connect_to(address)
            return self._connect_to(addresses[-1])
        finally:
            self._dns_host = name

    def _connect_to(self, address: str) -> socket.socket:
        self._dns_host = address
        return super()._new_conn()


class _GuardedHttpConnection(_Guard, HttpConnection):
    pass


class _GuardedHttpsConnection(HttpsConnection, _Guard):
    pass


class _GuardedHttpPool(HttpPool):
    ConnectionCls = _GuardedHttpConnection


class _GuardedHttpsPool(HttpsPool):
    ConnectionCls = _GuardedHttpsConnection
