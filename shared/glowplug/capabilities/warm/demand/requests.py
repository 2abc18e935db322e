"""What `glowplug warm` asks for. Each request is a key of one ConfigMap, so asking takes one permission."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

from glowplug.cluster.errors import Forbidden, NotFound
from glowplug.cluster.kinds import CONFIG_MAP, Json, ObjectRef
from glowplug.errors import GlowplugError
from glowplug.reconcile.context import Context
from glowplug.registry.reference import ImageRef

REQUESTS_NAME = "glowplug-warm-requests"


@dataclass(frozen=True)
class WarmRequest:
    ref: ImageRef
    until: float

    def __str__(self) -> str:
        return json.dumps({"image": str(self.ref), "until": round(self.until)})


def read(ctx: Context) -> dict[str, WarmRequest]:
    """By key, the requests that are well-formed and have not expired."""
    return _parse(_read_data(ctx), ctx.clock())


def put(ctx: Context, key: str, request: WarmRequest) -> None:
    """Adds a request, and removes those that commands left behind when they were killed."""
    data = _read_data(ctx)
    stale_keys = data.keys() - _parse(data, ctx.clock()).keys()
    changes: dict[str, str | None] = dict.fromkeys(stale_keys)
    changes[key] = str(request)
    try:
        _patch(ctx, changes)
    except NotFound as error:
        # `glowplug init` makes the ConfigMap together with the RBAC, so the fix is the same.
        raise GlowplugError(str(error), reason=error.reason, fix=Forbidden.fix) from None


def withdraw(ctx: Context, key: str) -> None:
    _patch(ctx, {key: None})


def _read_data(ctx: Context) -> Json:
    body = ctx.cluster.get(CONFIG_MAP, ctx.namespace, REQUESTS_NAME) or {}
    return body.get("data") or {}


def _parse(data: Json, now: float) -> dict[str, WarmRequest]:
    requests = {}
    for key, text in data.items():
        try:
            entry = json.loads(text)
            if entry["until"] > now:
                requests[key] = WarmRequest(ImageRef.parse(entry["image"]), entry["until"])
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            continue  # One pipeline's mistake must not stop the others.
    return requests


def _patch(ctx: Context, data: Mapping[str, str | None]) -> None:
    """A merge patch touches only its own keys, so commands that run side by side do not conflict."""
    target = ObjectRef(CONFIG_MAP, ctx.namespace, REQUESTS_NAME)
    ctx.cluster.patch(target, {"data": data})
