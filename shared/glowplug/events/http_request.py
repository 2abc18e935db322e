"""An HTTP request, whichever host received it."""

from collections.abc import Callable, Mapping

from glowplug.sensitive import Sensitive


class HttpRequest(Sensitive, frozen=True):
    method: str

    headers: Mapping[str, str]
    """The names are in lower case."""

    query: str
    """The query string as it was sent, still percent-encoded."""

    body: Callable[[], bytes]
    """Reads the body on first use, so that a refused caller's body is never read.

    It raises BadEvent for a body that is malformed or too large, and Unavailable for one that breaks off.
    """

    def header(self, name: str) -> str:
        return self.headers.get(name, "")
