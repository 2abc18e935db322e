"""One HTTP request to a registry, its token service or its store."""

from urllib.parse import urlsplit

from msgspec.structs import replace

from glowplug.registry.urls import resolve_url
from glowplug.sensitive import Sensitive


class HttpRequest(Sensitive, frozen=True):
    method: str
    url: str
    accept: str = "*/*"
    authorization: str = ""
    ca: str = ""

    form: str = ""
    """The body of a POST, which holds a login."""

    is_layer: bool = False
    """A layer may be of any size, so only the deadline limits how long it takes."""

    @property
    def host(self) -> str:
        """The host and port, without any login that the URL holds."""
        return urlsplit(self.url).netloc.rpartition("@")[2]

    @property
    def headers(self) -> dict[str, str]:
        headers = {"User-Agent": "glowplug", "Accept": self.accept}
        if self.authorization:
            headers["Authorization"] = self.authorization
        if self.form:
            headers["Content-Type"] = "application/x-www-form-urlencoded"
        return headers

    def redirected_to(self, location: str) -> "HttpRequest":
        """The same request for another URL. A login is never passed on to another host."""
        url = resolve_url(self.url, location)
        old = urlsplit(self.url)
        new = urlsplit(url)
        if new.scheme == old.scheme and new.netloc == old.netloc:
            return replace(self, url=url)
        return replace(self, url=url, authorization="", form="")

    def ping(self) -> "HttpRequest":
        """The cheapest request that this host can answer."""
        scheme = urlsplit(self.url).scheme
        return HttpRequest("GET", f"{scheme}://{self.host}/v2/", ca=self.ca)
