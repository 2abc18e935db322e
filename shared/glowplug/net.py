"""Proxies, TLS and connection pools, for every HTTP client in Glowplug."""

import base64
import ipaddress
import ssl
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote_to_bytes, urlsplit

import urllib3

from glowplug.errors import GlowplugError
from glowplug.parallel import WIDTH
from glowplug.time_limit import obey_time_limits

_MAX_HOSTS_PER_POOL = 32


def proxy_for(url: str, environ: Mapping[str, str]) -> str:
    """The URL of the proxy to use, or "" for a direct connection.

    These are the rules of Go's HTTP client, which kubectl and the container runtimes follow.
    """
    parts = urlsplit(url)
    hostname = parts.hostname or ""
    proxy = _variable(environ, f"{parts.scheme}_proxy")
    if not proxy or is_loopback(hostname):
        return ""

    default_port = 443 if parts.scheme == "https" else 80
    port = parts.port or default_port
    no_proxy = _variable(environ, "no_proxy").lower()
    for entry in no_proxy.replace(",", " ").split():
        if _no_proxy_matches(entry, hostname, port):
            return ""

    if "://" not in proxy:
        return f"http://{proxy}"
    return proxy


def is_loopback(hostname: str) -> bool:
    if hostname == "localhost":
        return True
    try:
        return ipaddress.ip_address(hostname).is_loopback
    except ValueError:
        return False


def tls_context(*, ca_file: Path | str | None = None, ca_pem: str = "") -> ssl.SSLContext:
    """A context that trusts only the given certificates or, if none are given, the public ones."""
    context = ssl.create_default_context(cafile=ca_file, cadata=ca_pem or None)
    # Python 3.13 demands certificate extensions that many private CAs lack.
    # kubectl and the container runtimes accept those CAs, so we do too.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    # They also accept an intermediate CA without its root, which Python does only from 3.13.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    return context


def new_pool(
    proxy: str = "",
    *,
    tls: ssl.SSLContext | None = None,
    server_name: str = "",
    block: bool = False,
) -> urllib3.PoolManager:
    """A pool that keeps one connection to a host for each of our threads.

    `proxy` comes from `proxy_for`, and may hold a login. `server_name` is the name to expect in the server's
    certificate, if that is not the URL's host. With `block`, a request waits for a free connection instead
    of opening one more. A request that is made under a `TimeLimit` obeys it.
    """
    options: dict[str, object] = {
        "num_pools": _MAX_HOSTS_PER_POOL,
        "maxsize": WIDTH,
        "block": block,
    }
    if tls:
        options["ssl_context"] = tls
        options["cert_reqs"] = tls.verify_mode
    if server_name:
        options["server_hostname"] = server_name

    pool: urllib3.PoolManager
    if proxy:
        address, headers = _split_login(proxy)
        pool = urllib3.ProxyManager(address, proxy_headers=headers, **options)  # type: ignore[arg-type]
    else:
        pool = urllib3.PoolManager(**options)  # type: ignore[arg-type]
    obey_time_limits(pool)
    return pool


def _variable(environ: Mapping[str, str], name: str) -> str:
    """Both spellings of the proxy variables are in use. The upper-case one wins."""
    return environ.get(name.upper()) or environ.get(name, "")


def _no_proxy_matches(entry: str, hostname: str, port: int) -> bool:
    """An entry of NO_PROXY is "*", an address, a CIDR range, or a domain with an optional port."""
    if entry == "*":
        return True
    try:
        network = ipaddress.ip_network(entry, strict=False)
        return ipaddress.ip_address(hostname) in network
    except ValueError:
        pass  # The entry or the host is a name, so they are compared as names.

    domain = entry.removesuffix(f":{port}").removeprefix("*")
    domain = domain.strip("[]")  # An IPv6 address needs brackets if it has a port.
    subdomain_suffix = "." + domain.removeprefix(".")
    return hostname == domain or hostname.endswith(subdomain_suffix)


def _split_login(proxy: str) -> tuple[str, dict[str, str]]:
    """The proxy's URL without its login, and the header that carries the login instead."""
    try:
        parts = urlsplit(proxy)
        _ = parts.port  # Reading the port is what validates it.
    except ValueError:
        raise _bad_proxy() from None
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise _bad_proxy()

    host_and_port = parts.netloc.rpartition("@")[2]
    address = f"{parts.scheme}://{host_and_port}"
    if not parts.username:
        return address, {}
    login = unquote_to_bytes(f"{parts.username}:{parts.password or ''}")
    encoded_login = base64.b64encode(login).decode()
    return address, {"Proxy-Authorization": f"Basic {encoded_login}"}


def _bad_proxy() -> GlowplugError:
    # The message leaves out the URL, because that may hold a password.
    return GlowplugError(
        "the proxy must be an http:// or https:// URL",
        reason="BadProxy",
        fix="Check HTTPS_PROXY and HTTP_PROXY.",
    )
