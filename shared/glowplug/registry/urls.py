"""The URL of a registry, and the URLs to which a registry may send us."""

from urllib.parse import SplitResult, urljoin, urlsplit

from glowplug.net import is_loopback
from glowplug.registry.addresses import is_forbidden, parse_address
from glowplug.registry.errors import Unreachable
from glowplug.registry.reference import DOCKER_HUB
from glowplug.registry.settings import RegistrySettings

_DOCKER_HUB_API = "registry-1.docker.io"


def base_url(settings: RegistrySettings) -> str:
    host = settings.host
    if host == DOCKER_HUB:
        host = _DOCKER_HUB_API
    try:
        hostname = _split(f"//{host}").hostname or ""
    except ValueError:
        raise Unreachable(f"{host} is not a valid address") from None

    is_local_without_tls = is_loopback(hostname) and not settings.ca
    if settings.plain_http or is_local_without_tls:
        return f"http://{host}"
    return f"https://{host}"


def resolve_url(source: str, target: str) -> str:
    """The absolute URL of a redirect or a token service that `source` named.

    Raises Unreachable if it would give up TLS, or reach a service that is local to the function.
    """
    origin = urlsplit(source)
    try:
        url = urljoin(source, target)
        parts = _split(url)
    except ValueError:
        raise Unreachable(f"{origin.netloc} points to a malformed URL") from None

    hostname = (parts.hostname or "").rstrip(".")
    if not hostname or parts.scheme not in ("https", origin.scheme):
        raise Unreachable(f"{origin.netloc} points to {parts.scheme}://{hostname}, which is not HTTPS")
    if _is_local(hostname) and not is_loopback(origin.hostname or ""):
        raise Unreachable(f"{origin.netloc} points to {hostname}, which is local to the function")
    return url


def _split(url: str) -> SplitResult:
    parts = urlsplit(url)
    _ = parts.port  # Reading the port is what validates it.
    return parts


def _is_local(hostname: str) -> bool:
    if hostname == "localhost" or is_forbidden(hostname):
        return True
    address = parse_address(hostname)
    return address is not None and (address.is_loopback or address.is_unspecified)
