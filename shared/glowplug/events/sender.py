"""What Glowplug knows about a product that sends events, and how those products are found."""

import pkgutil
from collections.abc import Sequence
from functools import cache
from importlib import import_module

from msgspec import Struct

from glowplug.events import senders
from glowplug.events.formats import Format


class Signature(Struct, frozen=True):
    """A header with the HMAC of the body, in hex. The key is the webhook token."""

    header: str  # In lower case.
    algorithm: str  # As hashlib names it, such as "sha256".


class Sender(Struct, frozen=True):
    formats: Sequence[Format]

    signature: Signature | None = None

    token_header: str = ""
    """A header of the sender's own that holds the webhook token, in lower case."""

    content_type: str = ""
    """The start of a Content-Type that only this sender uses.

    Such a request is answered with 200 even if its body cannot be read. Set this for a sender that would
    otherwise repeat it for ever.
    """


@cache
def all_senders() -> list[Sender]:
    """The `SENDER` of every module in the package `senders`."""
    found = []
    for module_info in pkgutil.iter_modules(senders.__path__):
        module = import_module(f"{senders.__name__}.{module_info.name}")
        found.append(module.SENDER)
    return found
